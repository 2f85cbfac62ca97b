//! What an operator asks and orders, in the core's terms.

use std::sync::Arc;

use futures_util::future::try_join_all;
use plugwire_model::change::Change;
use plugwire_model::diagnostic::Result;
use plugwire_model::identity::{Address, Party};
use plugwire_model::offer::Offer;
use plugwire_model::operation::{Edit, Operation};
use plugwire_model::plan::plan;
use plugwire_model::record::{App, Body, Key, Phase, Revision, SourceId, Verb};
use plugwire_model::report::{Drift, Graph, Overview};
use plugwire_model::rows::{Names, RowReport, TokenTexts, Tokens};
use plugwire_model::source::Folder;
use plugwire_model::wiring::Wiring;
use plugwire_model::world::Facts;

use crate::control::Control;
use crate::converge::{Request, Session, app_missing};
use crate::host::Host;
use crate::source::{Origin, off_thread};

/// An install or update as it was typed.
#[derive(Clone)]
pub struct Order {
    pub address: Address,
    pub origin: Option<Origin>,
    pub tokens: TokenTexts,
    /// All but its source and tokens.
    pub edit: Edit,
}

impl Host {
    pub async fn app(&self, address: &Address) -> Result<Arc<App>> {
        self.snapshot().await?.world.records.apps.get(address).cloned().ok_or_else(|| app_missing(address))
    }

    /// Resolves an order against what is deployed, and says what the merge does with each row.
    pub async fn request_for(&self, order: &Order) -> Result<(Request, Vec<RowReport>)> {
        let Order { address, origin, tokens, mut edit } = order.clone();
        let records = self.known_records().await?;
        let app = records.apps.get(&address).map_or_else(|| self.new_app(&address), |app| App::clone(app));
        if edit.title.is_none() && app.is_blank() && self.snapshot().await?.world.traces_of(&address).is_none() {
            return Err(app_missing(&address));
        }
        let base = edit.base(&app);
        let wiring = match origin.as_ref().map(Origin::open).transpose()? {
            Some(folder) => Wiring::read(&folder, &folder.names()?)?,
            None => self.bundle(&app, &base, None).await?.wiring()?,
        };
        let mut names = Names { plugs: wiring.plug_names(), ..Names::default() };
        let needs = base.needs().chain(&wiring.needs).chain(edit.needs.iter().map(|(need, _)| need));
        names.plugs.extend(needs.map(|need| (need.plug.clone(), need.capability.clone())));
        for provider in records.apps.keys() {
            let offer = Offer::find(&records, &Party::App(provider.clone()));
            names.sockets.extend(offer.map(|offer| (provider.clone(), offer.socket_names())));
        }
        edit.tokens = Tokens::parse(&tokens, &names, &address.scope)?;
        let report = base.rows.merge(&edit.tokens, false)?.report(&address.scope);

        // Which files the app uses depends on its vars and profiles.
        let (spec, options, reader) = (edit.apply(&app, false)?.0, self.options.clone(), address.clone());
        let source =
            off_thread(move || origin.map(|origin| origin.read(&reader, &spec, &options.images))).await.transpose()?;
        edit.source = source.as_ref().map(|source| source.id.clone()).or_else(|| self.with_images(&app, &base.source));
        Ok((Request::new(&address, Change::Operate(Operation::Edit(Box::new(edit)))).with_source(source), report))
    }

    /// A stored built-in, with the images that this run's options give to its services.
    fn with_images(&self, app: &App, stored: &SourceId) -> Option<SourceId> {
        let runs = |service: &String| app.revisions().any(|revision| revision.shape.services.contains_key(service));
        let images = self.options.images.clone().into_iter().filter(|(service, _)| runs(service)).collect();
        stored.builtin.is_some().then(|| SourceId { images, ..stored.clone() })
    }

    /// With a reason, keeps applies off the app. Without, lets them back.
    pub async fn hold(self: &Arc<Self>, address: &Address, reason: Option<String>, control: &Control) -> Result<()> {
        let held = self.lease(Key::app(address), control).await?;
        let Some(Body::App(app)) = held.body().await else { return held.release(Err(app_missing(address))).await };
        let session = Session::new(self, held, App::clone(&app));
        if app.hold != reason {
            session.note(
                if reason.is_some() { Verb::Hold } else { Verb::Release },
                true,
                reason.as_deref().unwrap_or(""),
            );
        }
        session.edit(|app| app.hold = reason);
        session.close(true, Ok(())).await.1.finish().map(drop)
    }

    /// With `closely`, what a refresh would find. Otherwise only what the engine's listings show.
    async fn all_drift(&self, only: Option<&Party>, closely: bool) -> Result<Drift> {
        let snapshot = &*self.snapshot().await?;
        let is_chosen = |app: &&Arc<App>| only.is_none_or(|party| *party == Party::App(app.address.clone()));
        snapshot.visit(snapshot.world.records.apps.values().filter(is_chosen).count());
        let looking = snapshot.world.records.apps.values().filter(is_chosen).map(|app| async move {
            let world = &snapshot.world;
            let reasons = match app.phase {
                Phase::Destroyed => plan(app, &Revision::default(), world, &Facts::default()).reasons,
                _ if closely => self.full_drift(app, snapshot).await?.0,
                _ => plugwire_model::plan::drift(app, world, &Facts::default(), &self.options.gateway),
            };
            Result::<_>::Ok((app.address.to_string(), reasons))
        });
        Ok(try_join_all(looking.collect::<Vec<_>>()).await?.into_iter().collect())
    }

    pub async fn overview(&self, only: Option<&Party>, closely: bool) -> Result<Overview> {
        let (drift, snapshot) = (self.all_drift(only, closely).await?, self.snapshot().await?);
        let mut overview = Overview::of(snapshot.inventory(), &snapshot.world, &drift);
        let Some(party) = only else { return Ok(overview) };
        overview.apps.retain(|summary| summary.name == party.to_string());
        if overview.apps.is_empty() { Err(app_missing(party)) } else { Ok(overview) }
    }

    pub async fn graph(&self) -> Result<Graph> {
        Ok(Graph::of(self.snapshot().await?.inventory(), &self.all_drift(None, true).await?))
    }
}
