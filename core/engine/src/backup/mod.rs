//! Backing an app up, and bringing it back.

mod archive;
mod keys;

use std::collections::BTreeSet;
use std::sync::Arc;

use archive::Writer;
use futures_util::future::join_all;
use hyper::Method;
use plugwire_model::backup::{Contents, Part, Restore};
use plugwire_model::change::Change;
use plugwire_model::diagnostic::Result;
use plugwire_model::identity::Address;
use plugwire_model::operation::Operation;
use plugwire_model::record::{App, Body, Key, Verb};
use plugwire_model::source::{Bundle, Overlay};
use plugwire_model::wiring::Hook;
use plugwire_model::world::{State, World};

use crate::control::Control;
use crate::converge::{Outcome, Request, Session, Shelf, app_missing};
use crate::hooks::wired;
use crate::host::Host;
use crate::source::Source;

pub use archive::{Reader, Sealed};
pub use keys::{Lock, Unlock};

#[derive(Clone, Copy, Debug, Default)]
pub struct BackupOptions {
    /// The app is not paused, so what it writes meanwhile may be torn.
    pub live: bool,
    /// Data that a backup cannot hold is left out, and is no error.
    pub partial: bool,
}

impl Host {
    /// Streams an archive to `output`. After a failure that has no valid end, so it cannot pass for a backup.
    pub async fn back_up(
        self: &Arc<Self>,
        address: &Address,
        (lock, output): (Lock, Box<dyn std::io::Write + Send>),
        options: BackupOptions,
        control: &Control,
    ) -> Result<Contents> {
        let held = self.lease(Key::app(address), control).await?;
        let Some(Body::App(app)) = held.body().await else { return held.release(Err(app_missing(address))).await };
        let session = Session::new(self, held, App::clone(&app));
        let work = async {
            let world = &self.observe().await?.world;
            let bundle = self.bundle(&app, app.spec().ok_or_else(|| app_missing(address))?, None).await?;
            let manifest = match app.serving().and_then(|revision| revision.shape.files.as_ref()) {
                Some(digest) => self.blobs(&app).get(digest).await?,
                None => None,
            };
            let contents = Contents::of(
                &app,
                (world, self.docker.target.mode),
                (Bundle::clone(&bundle), manifest),
                options.partial,
            )?;
            let pauses = contents.needs_standstill(&world.records) && !options.live;
            if pauses {
                self.check_single(
                    "a backup that pauses the app",
                    "Pass --live. What it writes meanwhile may be torn.",
                )?;
            }
            let mut writer = Writer::new(lock, output, &contents).await?;
            let (images, data): (Vec<_>, Vec<_>) =
                contents.parts().into_iter().partition(|part| matches!(part, Part::Image(_)));
            self.write_parts(&images, &contents, world, &mut writer, control).await?;

            let running = world.containers_of(&app).filter(|found| found.state.is_up() && found.state != State::Paused);
            let paused: Vec<_> = running.filter(|_| pauses).collect();
            let copying = async {
                // Each is awaited, or a late one would stay paused.
                let pausing = join_all(paused.iter().map(|found| self.docker.pause(&found.id, &found.name)));
                pausing.await.into_iter().collect::<Result<()>>()?;
                self.write_parts(&data, &contents, world, &mut writer, control).await
            };
            let copied = copying.await;
            let resumed = join_all(paused.iter().map(|found| self.docker.unpause(&found.id, &found.name))).await;
            copied.and(resumed.into_iter().collect::<Result<()>>())?;
            // A run that took the lease over may have changed the app under the copy.
            session.held.check().await?;
            control.guard(writer.finish()).await.map(|()| contents)
        };
        let result = work.await;
        session.note(Verb::Backup, result.is_ok(), "");
        let (_, diagnostics) = session.close(true, result.as_ref().map(drop).map_err(Clone::clone)).await;
        diagnostics.finish().and(result)
    }

    async fn write_parts(
        &self,
        parts: &[Part],
        contents: &Contents,
        world: &World,
        writer: &mut Writer,
        control: &Control,
    ) -> Result<()> {
        let (app, docker) = (&contents.app, &self.docker);
        for part in parts {
            match part {
                Part::Image(reference) => {
                    let path = &format!("/images/{reference}/get");
                    let saving = |mut sink| async move { docker.export("save a built image", path, &mut sink).await };
                    writer.add(part, control, saving).await?;
                }
                Part::Volume(key) => {
                    let (name, revision) =
                        (&contents.volumes[key], app.serving().expect("only an app that serves is backed up"));
                    let shelf = Shelf::new(self, app, revision, name);
                    let helper = shelf.open(None).await?;
                    let (doing, path) = (
                        &format!("read the volume {name}"),
                        &format!("/containers/{helper}/archive?path={}", crate::converge::ROOT),
                    );
                    let reading = |mut sink| async move { docker.export(doing, path, &mut sink).await };
                    writer.add(part, control, reading).await.and(shelf.close(&helper).await)?;
                }
                Part::Dump(plug) => {
                    let edge = app.edge(plug)?;
                    let (offer, login) = wired(app, edge, &world.records)?;
                    let dumping = |mut sink| async move {
                        self.transfer(offer, (login, edge), Hook::Dump, &mut tokio::io::empty(), &mut sink).await
                    };
                    writer.add(part, control, dumping).await?;
                }
            }
        }
        Ok(())
    }

    /// Makes a request from [`Sealed::request`], once it is known to fit and to have its consent.
    pub async fn restore(self: &Arc<Self>, request: &Request, control: &Control) -> Outcome {
        let preparing = async {
            let (Some(restore), Some(archive)) = (request.change.restore(), &request.archive) else { return Ok(()) };
            self.rehearse(request).await?;
            let mut reader = archive.read();
            for part in
                restore.contents.parts().iter().filter(|part| restore.is_whole && matches!(part, Part::Image(_)))
            {
                let loading = |tar| self.docker.import("load a built image", Method::POST, "/images/load?quiet=1", tar);
                reader.feed(part, control, loading).await?;
            }
            Result::<_>::Ok(())
        };
        match preparing.await {
            Ok(()) => self.converge(request, control).await,
            Err(errors) => errors.into(),
        }
    }
}

impl Sealed {
    /// With `into` or `plugs`, only data goes into an app that runs. Otherwise the app comes back as it was.
    pub fn request(self: &Arc<Self>, into: Option<&Address>, plugs: BTreeSet<String>) -> Request {
        let contents = self.contents.clone();
        let (address, is_whole) = (into.unwrap_or(&contents.app.address).clone(), into.is_none() && plugs.is_empty());
        let source = contents.app.spec().filter(|_| is_whole).map(|spec| Source {
            id: spec.source.clone(),
            bundle: Arc::new(contents.bundle.clone()),
            folder: Arc::new(Overlay::default()),
            directory: None,
        });
        let change = Change::Operate(Operation::Restore(Box::new(Restore { contents, is_whole, plugs })));
        Request { address, change, source, archive: Some(self.clone()) }
    }
}
