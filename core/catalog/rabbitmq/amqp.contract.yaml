# The client is RabbitMQ's own for Erlang, which the image has. A value is the one message of a durable queue named KEY.
x-client: &client |
  ERL_LIBS=/opt/rabbitmq/plugins ERL_CRASH_DUMP_SECONDS=0 exec erl +S 1 +sbwt none +sbwtdcpu none +sbwtdio none -noinput -kernel logger_level none -eval "
    {ok, _} = application:ensure_all_started(amqp_client),
    {ok, Params} = amqp_uri:parse(os:getenv(\"AMQP_URL\")),
    {ok, Connection} = amqp_connection:start(Params),
    {ok, Channel} = amqp_connection:open_channel(Connection),
    Call = fun(Method) -> amqp_channel:call(Channel, Method) end,
    [Key, Value] = [list_to_binary(os:getenv(Name, \"\")) || Name <- [\"KEY\", \"VALUE\"]],
    $0,
    amqp_connection:close(Connection),
    halt()."

write:
  - sh
  - -c
  - *client
  - |
    Call({'queue.declare', 0, Key, false, true, false, false, false, []}),
    Call({'queue.purge', 0, Key, false}),
    Call({'confirm.select', false}),
    Persistent = setelement(5, erlang:make_tuple(15, undefined, [{1, 'P_basic'}]), 2),
    amqp_channel:call(Channel, {'basic.publish', 0, <<>>, Key, false, false}, {amqp_msg, Persistent, Value}),
    true = amqp_channel:wait_for_confirms(Channel)

# The message is not acknowledged, so it stays.
read:
  - sh
  - -c
  - *client
  - |
    {_, {amqp_msg, _, Body}} = Call({'basic.get', 0, Key, false}), io:put_chars([Body, 10])

login: [sh, -c, *client, ok]

hold:
  - sh
  - -c
  - *client
  - |
    io:put_chars("open\n"),
    (fun Use() -> {'basic.qos_ok'} = Call({'basic.qos', 0, 1, false}), timer:sleep(500), Use() end)()

skip:
  backup: RabbitMQ cannot copy a queue's messages without delivering them, which counts towards their delivery limit.
