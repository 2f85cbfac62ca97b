//! How the folder's files reach containers, and what becomes of those that containers write.

use std::fs;

use plugwire_tests::Cli;

use crate::stack::*;
use crate::targets::remote;

pub const WEB: &str = "site-web-1";

/// A Compose file of services that do nothing, each given by its name and its further keys.
pub fn idle(services: &[(&str, &str)]) -> String {
    let service = |(name, keys): &(&str, &str)| {
        format!("  {name}: {{ image: 'busybox:1.37', init: true, command: sleep 1d, {keys} }}\n")
    };
    format!("services:\n{}", services.iter().map(service).collect::<String>())
}

/// The app in the workspace's folder `site`.
pub fn site(more: &str) -> String {
    app("site", &format!("source = \"./site\"\n{more}"))
}

#[test]
fn one_changed_byte_restarts_only_the_service_that_mounts_it() {
    let stack = Stack::new(Cli::Terraform);
    let services = [("web", "volumes: ['./web.conf:/web.conf:ro']"), ("other", "volumes: ['./web:/web:ro']")];
    stack.ws.write("site/compose.yaml", idle(&services));
    stack.ws.write("site/web.conf", "workers 1");
    stack.ws.write("site/web/page", "page");
    stack.deploy(&[&site("")]);
    let before = stack.generations();

    stack.ws.write("site/README", "Nothing mounts this.");
    stack.ws.assert_settled();
    stack.ws.write("site/web.conf", "workers 2");
    stack.converge().says("service `web` restarts").never_says("service `other`");
    assert_eq!(stack.cat(WEB, "/web.conf"), "workers 2");
    let after = stack.generations();
    assert!(before[0] == after[0] && before[1] != after[1], "{before:?} {after:?}");
}

#[test]
fn files_and_secrets_reach_a_remote_user_that_is_not_root() {
    let (stack, _sshd) = remote(Cli::Tofu, &[]);
    let keys = "user: nobody, secrets: [key, token], configs: [banner], \
                volumes: ['./nginx.conf:/etc/nginx.conf:ro', './bin:/opt/bin:ro', './data:/data']";
    let sources =
        "secrets: { key: { file: key.pem }, token: { environment: TOKEN } }\nconfigs: { banner: { file: banner } }";
    stack.ws.write("site/compose.yaml", idle(&[("web", keys)]) + sources);
    stack.ws.write("site/key.pem", "key ");
    stack.ws.write("site/banner.j2", "{{ app.name }} ");
    stack.ws.write("site/bin/run", "#!/bin/sh\necho ran");
    stack.config(&[&site("secrets = { TOKEN = \"token \" }")]);
    stack.ws.apply().fails().says("`./nginx.conf` is not in the app's folder");
    stack.assert_nothing_runs();

    stack.ws.write("site/nginx.conf", "conf ");
    let private = ["-c", "chmod 700 site/bin/run && chmod -R go= site"];
    assert!(stack.ws.command("sh").args(private).status().unwrap().success());
    stack.converge();
    let reading = "cat /etc/nginx.conf /run/secrets/key /run/secrets/token /banner && /opt/bin/run && touch /data/new";
    assert_eq!(stack.sh(WEB, reading).ok().stdout, "conf key token site ran\n");
    // The test's engine could see the folder, so check that it was not asked to.
    assert!(!stack.inspect(WEB, "{{json .Mounts}}").contains(stack.ws.dir().to_str().unwrap()));
}

#[test]
fn what_leaves_the_folder_goes_and_what_a_container_wrote_stays() {
    let stack = Stack::new(Cli::Tofu);
    stack.ws.write("site/compose.yaml", idle(&[("web", "volumes: ['./www:/www']")]));
    stack.ws.write("site/.plugwireignore", "*.log\r\n/www/cache/\r\n");
    for path in ["kept", "old/gone", "turns", "debug.log", "cache/entry", "prod.tfvars", "with space é"] {
        stack.ws.write(format!("site/www/{path}"), "shipped");
    }
    let listing = || stack.sh(WEB, "cd /www && find * | sort | tr '\\n' ,").ok().stdout;
    stack.deploy(&[&site("")]);
    assert_eq!(listing(), "kept,old,old/gone,turns,with space é,");
    stack.ws.write("site/www/debug.log", "changed");
    stack.ws.assert_settled();

    stack.sh(WEB, "printf written > /www/upload && printf edited > /www/kept").ok();
    fs::remove_dir_all(stack.ws.dir().join("site/www/old")).unwrap();
    fs::remove_file(stack.ws.dir().join("site/www/turns")).unwrap();
    stack.ws.write("site/www/turns/directory", "shipped");
    stack.converge();
    assert_eq!(listing(), "kept,turns,turns/directory,upload,with space é,");

    let before = stack.generations();
    stack.ws.write("site/www/upload", "shipped");
    stack.ws.apply().fails().says("a container has written `./www/upload`");
    assert_eq!(stack.generations(), before);

    fs::remove_file(stack.ws.dir().join("site/www/upload")).unwrap();
    stack.ws.destroy().ok();
    stack.converge();
    assert_eq!(stack.sh(WEB, "cat /www/upload /www/kept").ok().stdout, "writtenedited");
}

#[test]
fn nested_mounts_and_those_above_the_folder_relate_as_on_disk() {
    let stack = Stack::new(Cli::Tofu);
    let outer = "volumes: ['.:/app:ro', './data:/app/data', 'cache:/app/cache', '../common:/common:ro', \
                 '../common/motd:/app/motd:ro']";
    stack.ws.write(
        "site/compose.yaml",
        idle(&[("web", outer), ("inner", "volumes: ['./data/in:/in']")]) + "volumes: { cache: }",
    );
    stack.ws.write("site/motd", "hidden");
    stack.ws.write("site/cache/.keep", "");
    stack.ws.write("common/motd", "one ");
    stack.deploy(&[&site("")]);
    stack.sh("site-inner-1", "printf shared > /in/note").ok();
    let read = || stack.sh(WEB, "cat /common/motd /app/motd /app/data/in/note").ok().stdout;
    assert_eq!(read(), "one one shared");
    stack.sh(WEB, "touch /app/data/new /app/cache/new && ! touch /app/new").ok();

    stack.ws.write("common/motd", "two ");
    stack.converge().never_says("service `inner`");
    assert_eq!(read(), "two two shared");
}
