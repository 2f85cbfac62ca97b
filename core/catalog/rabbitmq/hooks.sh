#!/bin/sh
# Each hook is evaluated inside the server through erl_call, a small C program. rabbitmqctl would start a VM for each step.
set -eu

case ${PLUGWIRE_NAME-}${PLUGWIRE_USER-}${PLUGWIRE_PASSWORD-}${PLUGWIRE_HOST-}${PLUGWIRE_PORT-} in
*[!A-Za-z0-9._-]*) echo 'The login has a character that cannot be quoted.' >&2 && exit 1 ;;
esac

# evaluate EXPRESSIONS: passes on what they print, and fails unless the last is `ok`.
evaluate() {
    output=$(
        /opt/erlang/lib/erlang/bin/erl_call -sname "$RABBITMQ_NODENAME" -R -fetch_stdout -e <<EOF
Name = <<"${PLUGWIRE_NAME-}">>, User = <<"${PLUGWIRE_USER-}">>, Password = <<"${PLUGWIRE_PASSWORD-}">>, By = <<"plugwire">>,
try ok = begin $1 end catch _:Reason -> io:format("~tp~n", [Reason]), failed end.
EOF
    )
    case $output in
    *'{ok, ok}') printf %s "${output%'{ok, ok}'}" ;;
    *) printf '%s\n' "$output" >&2 && exit 1 ;;
    esac
}

case $1 in
health)
    evaluate 'true = rabbit:is_booted(), true = rabbit:is_serving(), ok'
    ;;
grant)
    evaluate '
        ok = case rabbit_vhost:exists(Name) of true -> ok; false -> rabbit_vhost:add(Name, By) end,
        ok = case rabbit_auth_backend_internal:exists(User) of
            true -> rabbit_auth_backend_internal:change_password(User, Password, By);
            false -> rabbit_auth_backend_internal:add_user(User, Password, By)
        end,
        rabbit_auth_backend_internal:set_permissions(User, Name, <<".*">>, <<".*">>, <<".*">>, By)'
    ;;
revoke)
    # The server closes a deleted user's connections too, but only later.
    evaluate '
        ok = rabbit_auth_backend_internal:delete_user(User, By),
        catch rabbit_networking:close_all_user_connections(User, "the login was revoked"),
        ok'
    ;;
purge)
    evaluate 'case rabbit_vhost:exists(Name) of true -> rabbit_vhost:delete(Name, By); false -> ok end'
    ;;
logins)
    evaluate '
        Users = [proplists:get_value(user, Grant) || Grant <- rabbit_auth_backend_internal:list_permissions()],
        io:put_chars([[Each, 10] || Each <- lists:usort(Users)])'
    ;;
verify)
    evaluate "
        {ok, Socket} = gen_tcp:connect(\"$PLUGWIRE_HOST\", $PLUGWIRE_PORT, [], 10000), gen_tcp:close(Socket),
        {ok, Login} = rabbit_access_control:check_user_pass_login(User, Password),
        true = rabbit_vhost_sup_sup:is_vhost_alive(Name),
        rabbit_access_control:check_vhost_access(Login, Name, undefined, #{})"
    ;;
*) exit 2 ;;
esac
