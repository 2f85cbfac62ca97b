//! The step that replaces an app's data with an archive's.

use std::collections::BTreeMap;

use hyper::Method;
use plugwire_model::backup::{Part, volume_for};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use plugwire_model::offer::Offer;
use plugwire_model::record::App;
use plugwire_model::wiring::Hook;

use super::{Run, Shelf};
use crate::backup::Reader;
use crate::hooks::wired;

impl Run<'_> {
    pub async fn load(&self) -> Result<()> {
        let request = self.request.and_then(|request| request.change.restore().zip(request.archive.as_ref()));
        let (restore, archive) =
            request.ok_or_else(|| Diagnostic::error(Code::Internal, "a step needs the archive"))?;
        let (app, mut reader) = (self.session.app(), archive.read());
        self.loading.request();
        for part in restore.parts() {
            self.control.guard(self.load_part(&app, &part, &mut reader)).await?;
        }
        if let Some(manifest) = restore.contents.manifest.as_ref().filter(|_| restore.has_files()) {
            self.host.blobs(&app).put(manifest).await?;
            self.session.edit(|app| app.shipped = [digest::of(manifest)].into());
        }
        // Logins come back with a provider's data, also those that have been revoked since.
        let mut served = if restore.parts().is_empty() { Vec::new() } else { restore.contents.served.clone() };
        served.retain(|login| self.world.records.logins_at(&app.id).all(|(_, open)| open.user != login.user));
        self.session
            .save(|app| {
                app.resurrected.extend(served);
                app.restoring = false;
                app.torn.clear();
            })
            .await
    }

    async fn load_part(&self, app: &App, part: &Part, reader: &mut Reader) -> Result<()> {
        let host = self.host;
        match part {
            Part::Volume(key) => {
                let name = volume_for(app, self.rendered()?, key).expect("the restore was judged to fit");
                let shelf = Shelf::new(host, app, self.goal, &name);
                if self.rendered()?.finds_data_in(&name, self.world) {
                    // Not every `find` has `-delete`.
                    let entries = ["find", ".", "-mindepth", "1", "-maxdepth", "1"];
                    shelf.run(&[entries, ["-exec", "rm", "-rf", "--", "{}", "+"]].concat(), true).await?;
                }
                let helper = shelf.open(None).await?;
                let (doing, path) = (format!("fill the volume {name}"), format!("/containers/{helper}/archive?path=/"));
                let filling =
                    reader.feed(part, &self.control, |tar| host.docker.import(&doing, Method::PUT, &path, tar));
                filling.await.and(shelf.close(&helper).await)
            }
            Part::Dump(plug) => {
                let edge = &self.goal.edges[plug];
                let (offer, login) = wired(app, edge, &self.world.records)?;
                let restoring = |mut dump| async move {
                    host.transfer(offer, (login, edge), Hook::Restore, &mut dump, &mut tokio::io::sink()).await
                };
                reader.feed(part, &self.control, restoring).await
            }
            Part::Image(_) => Ok(()),
        }
    }

    /// Takes back the logins that a restore has brought back to life.
    pub async fn revoke_resurrected(&self) -> Result<()> {
        let app = self.session.app();
        for login in &app.resurrected {
            self.host
                .run_hooks(Offer::App(&app, self.goal), &[Hook::Revoke], login, &BTreeMap::new(), &self.control)
                .await?;
        }
        self.session.edit(|app| app.resurrected.clear());
        Ok(())
    }
}

/// A restore that has begun to load is never rolled back: the data that the old revision had is gone.
pub(super) fn halted(app: &App) -> Diagnostic {
    let advice = match app.restoring {
        true => "Its data is incomplete, so it stays down. Mend the cause and restore again.",
        false => "Its data is restored. Mend the cause and apply or update it.",
    };
    Diagnostic::error(Code::RollbackHalted, format!("the restore of `{}` did not finish", app.address)).detail(advice)
}
