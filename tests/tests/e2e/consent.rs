//! Changes that lose something or delete data go ahead only with their own plan id.

use plugwire_tests::{Cli, both_clis};

use crate::stack::*;

both_clis!(leaving_data_behind, moving_an_app_or_a_volume, making_data_ephemeral);

const LISTS: [&str; 3] = ["acknowledge", "confirm", "delete_data"];

struct Trial<'a> {
    stack: &'a Stack,
    /// Every id that has been used up. They stay in the provider block, as they would in a real one.
    used: Vec<String>,
    rounds: usize,
}

impl<'a> Trial<'a> {
    fn new(stack: &'a Stack) -> Self {
        Self { stack, used: Vec::new(), rounds: 0 }
    }

    /// Writes the resources with `id` in some of the lists. Another app changes in every round.
    fn declare(&self, resources: &str, id: &str, lists: &[&str]) {
        let line = |list: &str| {
            format!(
                "{list} = {:?}\n",
                self.used.iter().map(|id| &**id).chain(lists.contains(&list).then_some(id)).collect::<Vec<_>>()
            )
        };
        let bystander = tiny("bystander", &format!("    hostname: round{}", self.rounds), "");
        configure(&self.stack.ws, &LISTS.map(line).concat(), &[resources, &bystander]);
    }

    fn ordinary(&mut self, resources: &str) {
        self.rounds += 1;
        self.declare(resources, "", &[]);
        self.stack.converge().never_says("[consent-needed]");
    }

    /// The id that the change asks for, whatever ids have been used before.
    fn id_of(&self, resources: &str, consequence: &str) -> String {
        self.declare(resources, "", &[]);
        let id = plan_ids(&self.stack.ws.apply().fails().says("[consent-needed]").says(consequence)).remove(0);
        assert!(!self.used.contains(&id), "an id works once");
        id
    }

    /// Tries the change with no consent, with each part of it, and then with all of it through a saved plan.
    fn consented(&mut self, resources: &str, consequence: &str, lists: &[&str]) {
        self.rounds += 1;
        let before = self.stack.generations();
        let id = self.id_of(resources, consequence);
        for lacking in lists {
            self.declare(resources, &id, &lists.iter().copied().filter(|list| list != lacking).collect::<Vec<_>>());
            self.stack.ws.apply().fails().says(&format!("{lacking} = [\"{id}\"]"));
        }
        assert_eq!(self.stack.generations(), before);
        self.declare(resources, &id, lists);
        self.stack.ws.run(&["plan", "-out=saved"]).ok();
        self.stack.ws.run(&["apply", "saved"]).ok();
        self.stack.ws.assert_settled();
        self.used.push(id);
    }
}

fn leaving_data_behind(cli: Cli) {
    let stack = Stack::new(cli);
    let mut trial = Trial::new(&stack);
    let blog = |server: &str| notes("blog", &format!("integrations = {{ db = plugwire_app.{server}.ref }}"));
    let (old, new) = (postgres("old"), postgres("new"));
    trial.ordinary(&[old.clone(), blog("old")].concat());
    stack.mark("blog");

    // An id is for one change: not for the same plug going elsewhere.
    let stale = trial.id_of(&[old.clone(), postgres("third"), blog("third")].concat(), "stays at `old`");
    let there = [old.clone(), new.clone(), blog("new")].concat();
    trial.declare(&there, &stale, &LISTS);
    stack.ws.apply().fails().says("[consent-needed]").says("are stale or used");

    // The new provider is created, and the old one changed, by the same apply.
    let changed = old.replace("source =", "vars = { UNUSED = \"1\" }\nsource =");
    trial.consented(&there.replace(&old, &changed), "Plug `db` goes to `new`", &LISTS[..2]);
    trial.consented(&[old.clone(), new.clone(), blog("old")].concat(), "stays at `new`", &LISTS[..2]);
    stack.assert_marked("blog");

    trial.ordinary(&[old, new, notes("blog", "")].concat());
    trial.id_of(&there, "Plug `db` goes to `new`");

    // It is checked again at apply: consent from the environment must still be there.
    stack.consent_to(&stack.ws.plan());
    stack.ws.run(&["plan", "-out=saved"]).ok();
    stack.ws.env_remove("PLUGWIRE_CONFIRM");
    stack.ws.run(&["apply", "saved"]).fails().says("[consent-needed]");
    assert_eq!(stack.env("blog-web-1", "DATABASE_URL"), "");
}

fn moving_an_app_or_a_volume(cli: Cli) {
    let stack = Stack::new(cli);
    let mut trial = Trial::new(&stack);
    let keeper = |volume: &str, body: &str| {
        tiny("keeper", &format!("    volumes: ['{volume}:/data']\nvolumes: {{ {volume}: }}"), body)
    };
    trial.ordinary(&keeper("data", ""));
    stack.sh("keeper-web-1", "touch /data/mark").ok();
    trial.consented(&keeper("other", ""), "without the data in `keeper_data`", &LISTS[..2]);
    trial.consented(&keeper("data", ""), "without the data in `keeper_other`", &LISTS[..2]);
    trial.consented(&keeper("data", "environment = \"prod\""), "It becomes `default/keeper@prod`", &LISTS[..2]);
    trial.consented(&keeper("data", ""), "`keeper--prod_data`", &LISTS[..2]);
    stack.sh("keeper-web-1", "test -e /data/mark").ok();
    trial.id_of(&keeper("data", "environment = \"prod\""), "It becomes");
    trial.id_of(
        &keeper("data", "").replace("name = \"keeper\"", "name = \"renamed\""),
        "It becomes `default/renamed@default`",
    );
    stack.consent_to(&stack.ws.plan());
    stack.ws.run(&["plan", "-out=saved"]).ok();
    stack.ws.env_remove("PLUGWIRE_CONFIRM");
    stack.ws.run(&["apply", "saved"]).fails().says("[consent-needed]");
    assert_eq!(stack.containers(), ["bystander-web-1", "keeper-web-1"]);
    let elsewhere = stack.bed.another();
    trial.id_of(&keeper("data", &format!("target = \"{}\"", elsewhere.target())), &elsewhere.target());
}

fn making_data_ephemeral(cli: Cli) {
    let stack = Stack::new(cli);
    let mut trial = Trial::new(&stack);
    let server = postgres("postgres");
    let databases = || stack.admin_sql(POSTGRES, "SELECT count(*) FROM pg_database WHERE datname LIKE 'blog%'");
    trial.ordinary(&[server.clone(), notes("blog", WIRED)].concat());
    trial.ordinary(&server);
    assert_eq!(databases(), "1");

    trial.consented(
        &[server.clone(), notes("blog", &format!("{WIRED}\nephemeral = true"))].concat(),
        "It becomes ephemeral",
        &LISTS,
    );
    trial.ordinary(&server);
    assert_eq!(databases(), "0");

    // A single file that the app writes is data too.
    let writer = |body: &str| {
        app(
            "writer",
            &format!(
                "{}\n{body}",
                files(&[("compose.yaml", &tiny_compose("    volumes: ['./app.db:/app.db']")), ("app.db", "")])
            ),
        )
    };
    trial.ordinary(&[server.clone(), writer("")].concat());
    trial.id_of(&[server.clone(), writer("ephemeral = true")].concat(), "deletes `writer_plugwire-files`");

    let fleeting = app("fleeting", "source = \"builtin:postgres\"\nephemeral = true");
    let lasting = notes("lasting", "integrations = { db = plugwire_app.fleeting.ref }");
    trial.consented(
        &[server, fleeting, lasting].concat(),
        "keeps its data in `fleeting`, which is ephemeral",
        &LISTS[..2],
    );
}
