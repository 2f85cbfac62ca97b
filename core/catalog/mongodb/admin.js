// The administrator's part of each hook. HOOK names the one to run.
const env = process.env;
const password = encodeURIComponent(env.MONGO_INITDB_ROOT_PASSWORD);
const admin = connect(`mongodb://root:${password}@127.0.0.1:27017/admin?directConnection=true`);
const name = env.PLUGWIRE_NAME;
const user = env.PLUGWIRE_USER;

function run(database, command) {
  const reply = admin.getSiblingDB(database).runCommand(command);
  if (!reply.ok) throw new Error(reply.errmsg);
  return reply;
}

function userExists() {
  return run(name, { usersInfo: user }).users.length > 0;
}

switch (env.HOOK) {
  case "prepare": {
    if (!run("admin", { hello: 1 }).setName) {
      run("admin", { replSetInitiate: { _id: "plugwire", members: [{ _id: 0, host: "127.0.0.1:27017" }] } });
    }
    for (let tries = 0; !run("admin", { hello: 1 }).isWritablePrimary; tries++) {
      if (tries === 300) throw new Error("The server does not take writes yet.");
      sleep(100);
    }
    // An upgrade is finished only by this, and the next one will not start without it.
    const series = run("admin", { buildInfo: 1 }).version.split(".").slice(0, 2).join(".");
    const features = run("admin", { getParameter: 1, featureCompatibilityVersion: 1 }).featureCompatibilityVersion;
    if (features.version !== series) run("admin", { setFeatureCompatibilityVersion: series, confirm: true });
    print(series);
    break;
  }
  case "grant": {
    // Not dbOwner, which could make users that outlive a revoke.
    const login = { pwd: env.PLUGWIRE_PASSWORD, roles: ["readWrite", "dbAdmin"] };
    run(name, Object.assign(userExists() ? { updateUser: user } : { createUser: user }, login));
    break;
  }
  case "revoke": {
    // Its connections lose their rights at once, but what they have begun would go on.
    if (userExists()) run(name, { dropUser: user });
    run("admin", { killAllSessions: [{ user: user, db: name }] });
    const running = run("admin", { currentOp: 1, effectiveUsers: { $elemMatch: { user: user, db: name } } });
    for (const operation of running.inprog) run("admin", { killOp: 1, op: operation.opid });
    break;
  }
  case "purge":
    run(name, { dropAllUsersFromDatabase: 1 });
    run(name, { dropDatabase: 1 });
    break;
  case "empty":
    run(name, { dropDatabase: 1 });
    break;
  case "logins":
    for (const login of run("admin", { usersInfo: { forAllDBs: true } }).users) {
      if (login.db !== "admin") print(login.user);
    }
    break;
  default:
    throw new Error(`There is no hook ${env.HOOK}.`);
}
