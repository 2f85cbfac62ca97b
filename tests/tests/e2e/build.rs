//! Images that are built on the target's engine.

use plugwire_tests::Cli;

use crate::files::{WEB, site};
use crate::stack::*;
use crate::targets::remote;

const DOCKERFILE: &str = r#"ARG BASE=busybox:1.37
FROM $BASE AS wanted
ARG WORD
COPY --chmod=0750 . /context
RUN --mount=type=bind,source=page,target=/mounted echo "$WORD $(cat /mounted)" > /made
CMD ["sleep", "1d"]

FROM wanted AS unwanted
RUN false
"#;

fn built_images(stack: &Stack) -> Vec<String> {
    stack.bed.docker(&["images", "-q", "plugwire-build/*"]).lines().map(String::from).collect()
}

#[test]
fn an_image_is_built_again_only_when_its_context_changes() {
    let (stack, _sshd) = remote(Cli::Tofu, &[]);
    let build = "{ context: image, target: wanted, args: { WORD: '${WORD}' } }";
    stack.ws.write("site/compose.yaml", format!("services: {{ web: {{ init: true, build: {build} }} }}"));
    stack.ws.write("site/image/Dockerfile", DOCKERFILE);
    stack.ws.write("site/image/.dockerignore", "**/*.log\nnotes\n!notes/kept\n");
    for path in ["page", "deep/debug.log", "notes/kept", "notes/dropped"] {
        stack.ws.write(format!("site/image/{path}"), "one");
    }
    stack.deploy(&[&site("vars = { WORD = \"a&b\" }")]);
    assert_eq!(stack.cat(WEB, "/made"), "a&b one\n");
    let listing = stack.sh(WEB, "cd /context && stat -c '%n %a' $(find * -type f | sort)").ok().stdout;
    assert_eq!(listing, "Dockerfile 750\nnotes/kept 750\npage 750\n");

    let first = built_images(&stack);
    stack.ws.write("site/image/deep/debug.log", "two");
    stack.ws.write("site/image/notes/dropped", "two");
    stack.ws.assert_settled();

    stack.ws.write("site/image/page", "two");
    stack.converge().says("service `web` restarts");
    assert_eq!(stack.cat(WEB, "/made"), "a&b two\n");
    let (second, running) = (built_images(&stack), stack.generations());
    assert!(second.len() == 2 && second.contains(&first[0]), "the way back is kept: {first:?} {second:?}");

    stack.ws.write("site/image/Dockerfile", "FROM busybox:1.37 AS wanted\nRUN echo the answer is $((6 * 7)) && exit 3");
    stack.ws.apply().fails().says("the image did not build").says("the answer is 42").says("compose.yaml:1");
    assert_eq!((built_images(&stack), stack.generations()), (second, running));

    stack.ws.destroy().ok();
    assert_eq!(built_images(&stack), [""; 0]);
}

#[test]
fn a_dockerfile_may_be_inline_or_outside_and_its_image_shared() {
    let stack = Stack::new(Cli::Terraform);
    let compose = r#"
x-idle: &idle { init: true, command: sleep 1d }
services:
  web:
    <<: *idle
    image: local/web
    build:
      dockerfile_inline: |
        FROM busybox:1.37
        RUN echo inline > /made
  worker: { <<: *idle, image: local/web }
  outside: { <<: *idle, build: { context: src, dockerfile: ../docker/Other } }
"#;
    stack.ws.write("site/compose.yaml", compose);
    stack.ws.write("site/docker/Other", "FROM busybox:1.37\r\nCOPY . /\r\n");
    stack.ws.write("site/src/made", "outside\n");
    stack.deploy(&[&site("")]);
    let made = [WEB, "site-worker-1", "site-outside-1"].map(|container| stack.cat(container, "/made"));
    assert_eq!(made, ["inline\n", "inline\n", "outside\n"]);
    assert_eq!(built_images(&stack).len(), 2);
}
