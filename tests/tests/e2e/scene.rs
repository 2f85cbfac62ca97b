//! A routed app and two servers behind a proxy that can fail any engine call, and what must hold whenever an apply
//! has succeeded.

use std::collections::BTreeSet;
use std::time::Duration;

use plugwire_tests::{Cli, Fault, FaultKind, Output, Proxy};

use crate::stack::*;

pub const SERVERS: [&str; 2] = ["left", "right"];

/// What is declared of the app.
#[derive(Clone, Debug, PartialEq)]
pub struct Blog {
    pub exists: bool,
    pub server: Option<&'static str>,
    pub title: usize,
    pub rotation: usize,
    pub routed: bool,
}

pub struct Scene {
    pub proxy: Proxy,
    pub stack: Stack,
    pub blog: Blog,
    /// The servers on which the app has written its mark.
    marked: BTreeSet<&'static str>,
}

/// Whether a call changes anything that a later run could notice. Preparing an exec does not, and neither does
/// deleting a record's old revision.
pub fn changes_something(call: &str) -> bool {
    !call.starts_with("GET")
        && !call.starts_with("HEAD")
        && !call.ends_with("/exec")
        && !call.starts_with("DELETE /volumes/plugwire-record.app")
}

impl Scene {
    pub fn new(cli: Cli) -> Self {
        let stack = Stack::new(cli);
        let proxy = Proxy::start(&stack.bed);
        stack.ws.env("DOCKER_HOST", proxy.target());
        let blog = Blog { exists: true, server: Some("left"), title: 0, rotation: 0, routed: true };
        let mut scene = Self { proxy, stack, blog, marked: BTreeSet::new() };
        scene.converge("the start");
        scene
    }

    /// Writes the configuration. The title is also in a shipped file, so changing it copies files too.
    pub fn declare(&self) {
        let Blog { exists, server, title, rotation, routed } = &self.blog;
        let edge = server.map(|server| {
            format!("integrations = {{ db = plugwire_app.{server}.ref }}\nrotate = {{ db = \"{rotation}\" }}")
        });
        let hosts = if *routed { route("blog") } else { String::new() };
        let page = files(&[("www/index.html", &title.to_string())]);
        let blog =
            notes("blog", &format!("vars = {{ TITLE = \"{title}\" }}\n{page}\n{}\n{hosts}", edge.unwrap_or_default()));
        let resources = [SERVERS.map(postgres).concat(), if *exists { blog } else { String::new() }];
        configure(&self.stack.ws, &format!("{GATEWAY}\nowner = \"scene\""), &[&resources.concat()]);
    }

    /// Applies with a fault at the `nth` call that changes something. Gives whether there were that many.
    pub fn apply_with_fault(&self, nth: usize, kind: FaultKind) -> bool {
        self.declare();
        let arm = || self.proxy.arm(Fault { nth, filter: changes_something, kind });
        self.apply(arm).never_says("[internal]").never_says("inconsistent");
        let tripped = self.proxy.tripped();
        self.proxy.reset();
        tripped
    }

    /// Consents to a repoint if it is asked to. `prepare` comes before each try.
    fn apply(&self, prepare: impl Fn()) -> Output {
        let once = || {
            prepare();
            self.stack.ws.apply()
        };
        let first = once();
        if !self.stack.consent_to(&first) {
            return first;
        }
        self.proxy.reset();
        once()
    }

    /// Lets the leases of a dead run lapse, without waiting for that.
    pub fn let_time_pass(&self) {
        self.proxy.advance_clock(Duration::from_secs(30));
    }

    /// Applies once, and checks everything. `after` names the occasion.
    pub fn converge(&mut self, after: &str) {
        self.declare();
        let applied = self.apply(|| ());
        assert!(applied.success, "after {after}, with {:?}:\n{}", self.blog, applied.text);
        println!("checking after {after}: {:?}", self.blog);
        self.stack.ws.assert_settled();
        self.check();
    }

    fn check(&mut self) {
        let (stack, blog) = (&self.stack, &self.blog);
        let (server, routed) = (blog.server.filter(|_| blog.exists), blog.exists && blog.routed);
        let mut containers = Vec::from_iter(blog.exists.then_some("blog-web-1"));
        containers
            .extend(["left-postgres-1", "right-postgres-1"].into_iter().chain(routed.then_some("plugwire-gateway")));
        containers.sort();
        assert_eq!(stack.containers(), containers);
        let networks = 2 + usize::from(blog.exists) + usize::from(server.is_some()) + 2 * usize::from(routed);
        assert_eq!(stack.networks().len(), networks, "{:?}", stack.networks());

        for name in SERVERS {
            let expected = Vec::from_iter((server == Some(name)).then(|| stack.env("blog-web-1", "PGUSER")));
            assert_eq!(stack.logins(&format!("{name}-postgres-1")), expected, "the logins at {name}");
        }
        if let Some(server) = server {
            if self.marked.insert(server) { stack.mark("blog") } else { stack.assert_marked("blog") }
        }
        if routed {
            assert_eq!(
                [stack.page("blog.test", "/cgi-bin/title"), stack.page("blog.test", "/")],
                [0; 2].map(|_| blog.title.to_string())
            );
        }
        let is_anonymous = |name: &&String| name.len() == 64 && !name.contains(['.', '_']);
        let anonymous = stack.volumes().iter().filter(is_anonymous).count();
        assert_eq!(anonymous, usize::from(server.is_some()), "only the app's bindings are in an anonymous volume");
    }
}
