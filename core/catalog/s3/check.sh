#!/bin/sh
# shellcheck source=core/catalog/.shared/curl.sh
. /plugwire/curl.sh

bucket=$PLUGWIRE_VALUE_BUCKET region=${PLUGWIRE_VALUE_REGION:-us-east-1}
case $bucket in '' | .* | *[!A-Za-z0-9._-]*) fail "\`bucket\` must be a bucket's name, with no path." ;; esac
case $region in *[!A-Za-z0-9_-]*) fail "\`region\` must be a region's name, such as eu-west-1." ;; esac
endpoint=${PLUGWIRE_VALUE_ENDPOINT:-https://s3.$region.amazonaws.com}
need_url endpoint "$endpoint"

option url "${endpoint%/}/$bucket?list-type=2&max-keys=1" >options
option user "$PLUGWIRE_VALUE_ACCESS_KEY_ID:$PLUGWIRE_VALUE_SECRET_ACCESS_KEY" >>options
# S3 wants the digest of the empty body, which curl before 8 does not add.
http --aws-sigv4 "aws:amz:$region:s3" --header "x-amz-content-sha256: $(sha256sum </dev/null | cut -d ' ' -f 1)"
if [ "$status" != 200 ] || ! grep -q '<ListBucketResult' body; then refuse "The bucket \`$bucket\` cannot be listed."; fi
