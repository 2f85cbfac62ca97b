//! What an operator orders by hand, as opposed to what a configuration declares.

use std::collections::{BTreeMap, BTreeSet};

use crate::backup::Restore;
use crate::change::pinned;
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::edges::conceal;
use crate::identity::Name;
use crate::needs::Need;
use crate::plan::holds_data;
use crate::record::{App, Edge, OnFailure, Previous, Secrets, ServiceShape, SourceId, Spec, Title};
use crate::rows::{self, Table, Token, Tokens, Vars};
use crate::text::list;

/// The `owner` of what the command installs.
pub const OWNER: &str = "plugwire command";

#[derive(Clone, Debug)]
pub enum Operation {
    Edit(Box<Edit>),
    /// New logins for these plugs, or for all. The spec stays as it is.
    Rotate(Vec<String>),
    /// Back to the last spec. `downgrade` lets an older image start on data that a newer one has opened.
    Rollback {
        downgrade: bool,
    },
    Restore(Box<Restore>),
}

/// What it leaves open stays as it is stored.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// With a title it may create the app.
    pub title: Option<Title>,
    pub source: Option<SourceId>,
    pub tokens: Tokens,
    pub secrets: Vec<Token<Vars>>,
    /// Each with whether it is added, or else removed.
    pub needs: Vec<(Need, bool)>,
    pub profiles: Option<Vec<String>>,
    pub shared_with: Option<BTreeSet<Name>>,
    pub ephemeral: Option<bool>,
    pub side_by_side: Option<bool>,
    pub adopt: Option<String>,
    pub on_failure: Option<OnFailure>,
}

impl Operation {
    /// The title of the app, if this is what brings it to life.
    pub fn title(&self) -> Option<&Title> {
        match self {
            Self::Edit(edit) => edit.title.as_ref(),
            Self::Restore(restore) => restore.is_whole.then_some(&restore.contents.app.title),
            Self::Rotate(_) | Self::Rollback { .. } => None,
        }
    }

    pub(crate) fn take_charge(&self, app: &mut App) {
        match self {
            Self::Rotate(plugs) => {
                let edges = app.applied.iter().flat_map(|applied| &applied.edges);
                let chosen = edges.filter(|(plug, _)| plugs.is_empty() || plugs.contains(plug));
                app.renewing.extend(chosen.map(|(_, edge)| edge.user.clone()));
            }
            Self::Restore(restore) => restore.take_charge(app),
            Self::Edit(_) | Self::Rollback { .. } => {}
        }
    }

    pub fn apply(&self, app: &App, strict: bool) -> Result<(Spec, Diagnostics)> {
        let latest = app.latest();
        if self.title().is_none() {
            app.check_deployed()?;
        }
        let guests = app.spec().map(|spec| spec.guests.clone());
        let with_guests = |spec: &Spec| Spec { guests: guests.clone().unwrap_or(spec.guests.clone()), ..spec.clone() };
        let spec = match self {
            Self::Edit(edit) => return edit.apply(app, strict),
            Self::Rotate(plugs) => check_wired(app, plugs).map(|()| latest.cloned().unwrap_or_default())?,
            Self::Rollback { downgrade } => with_guests(&way_back(app, *downgrade)?.spec),
            Self::Restore(restore) if restore.is_whole => with_guests(&restore.revision(app)?.spec),
            Self::Restore(_) => latest.cloned().unwrap_or_default(),
        };
        Ok((spec, Diagnostics::default()))
    }
}

impl Edit {
    pub fn supplied(&self) -> Secrets {
        conceal(rows::merge(&Table::<Vars>::new(), &self.secrets).table)
    }

    /// The spec that it changes. Installing an app that is not live starts afresh.
    pub fn base(&self, app: &App) -> Spec {
        let kept = app.spec().cloned().unwrap_or_default();
        let fresh = Spec { source: kept.source, guests: kept.guests, ..Spec::default() };
        app.latest().filter(|_| app.is_live() || self.title.is_none()).cloned().unwrap_or(fresh)
    }

    pub fn apply(&self, app: &App, strict: bool) -> Result<(Spec, Diagnostics)> {
        if self.title.is_some() && app.is_live() && app.title.owner.as_deref() != Some(OWNER) {
            let error = Diagnostic::error(Code::AppManaged, format!("`{}` is not the command's own", app.address));
            return Err(error.detail("To change it all the same, use `update`. Or choose another name.").into());
        }
        let mut spec = self.base(app);
        let Self {
            title: _,
            source,
            tokens,
            secrets,
            needs,
            profiles,
            shared_with,
            ephemeral,
            side_by_side,
            adopt,
            on_failure,
        } = self.clone();

        let (merged, mut warnings) = spec.rows.merge(&tokens, strict)?.into_parts();
        let exposed = spec.secrets.iter().map(|(name, secret)| (name.clone(), secret.expose().into())).collect();
        let secrets = rows::merge(&exposed, &secrets);
        let mut unmatched = secrets.warnings.map(|found| Diagnostic {
            summary: found.summary.replace("`vars`", "`secrets`"),
            setting: vec!["secrets".into()],
            ..found
        });
        (spec.rows, spec.secrets) = (merged, conceal(secrets.table));
        if let Some(source) = source {
            let images = spec.source.images.clone().into_iter().filter(|_| source.builtin == spec.source.builtin);
            let images = images.chain(source.images.clone()).collect();
            spec.source = SourceId { images, ..pinned(&source, &spec.source) };
        }

        let settings = &mut spec.settings;
        let live = list(&settings.needs);
        for (need, _) in needs.iter().filter(|(need, is_added)| !is_added && !settings.needs.remove(need)) {
            let warning = Diagnostic::warning(Code::RemovalUnmatched, format!("the removal `{need}!` matches no need"));
            unmatched.push(warning.detail(format!("Needs: {live}.")).on(&["needs"]));
        }
        settings.needs.extend(needs.into_iter().filter(|(_, is_added)| *is_added).map(|(need, _)| need));
        settings.profiles = profiles.unwrap_or(settings.profiles.clone());
        settings.shared_with = shared_with.unwrap_or(settings.shared_with.clone());
        settings.ephemeral = ephemeral.unwrap_or(settings.ephemeral);
        settings.side_by_side = side_by_side.unwrap_or(settings.side_by_side);
        settings.adopt = adopt.or(settings.adopt.take());
        settings.on_failure = on_failure.unwrap_or(settings.on_failure);
        warnings.extend(rows::judge(unmatched, strict)?);
        Ok((spec, warnings))
    }
}

impl App {
    /// What an operator's change starts from. The applied spec of a halted change would be a rollback that nobody asked for.
    fn latest(&self) -> Option<&Spec> {
        self.pending.as_ref().or(self.serving()).map(|revision| &revision.spec)
    }

    pub fn check_deployed(&self) -> Result<()> {
        let error = || Diagnostic::error(Code::AppMissing, format!("`{}` does not run", self.address));
        self.latest()
            .map(drop)
            .ok_or_else(|| error().detail("Only its data is kept. Install or apply it first.").into())
    }

    /// The edge of a plug that is wired now.
    pub fn edge(&self, plug: &str) -> Result<&Edge> {
        self.check_deployed()?;
        let edges = self.serving().map(|revision| &revision.edges);
        edges.and_then(|edges| edges.get(plug)).ok_or_else(|| {
            let summary = format!("the plug `{plug}` of `{}` is not wired", self.address);
            let wired = list(edges.into_iter().flat_map(BTreeMap::keys));
            Diagnostic::error(Code::PlugUnknown, summary).detail(format!("Wired plugs: {wired}.")).into()
        })
    }

    pub fn check_not_held(&self) -> Result<()> {
        let Some(reason) = &self.hold else { return Ok(()) };
        let advice = format!("The reason given: {reason}\nTo end that: plugwire hold --release {}", self.address);
        Err(Diagnostic::error(Code::Held, format!("`{}` is on hold", self.address)).detail(advice).into())
    }
}

fn check_wired(app: &App, plugs: &[String]) -> Result<()> {
    if app.serving().is_none_or(|revision| revision.edges.is_empty()) {
        return Err(Diagnostic::error(Code::PlugUnknown, format!("`{}` has no wired plug", app.address)).into());
    }
    plugs.iter().try_for_each(|plug| app.edge(plug).map(drop))
}

/// What a rollback goes to: the applied revision if a change is unfinished, or else the one before it.
pub fn way_back(app: &App, downgrade: bool) -> Result<Previous> {
    let refusal = |summary: String, advice: &str| Diagnostic::error(Code::RollbackHalted, summary).detail(advice);
    let previous = if app.pending.is_some() { app.applied.as_ref().map(Previous::of) } else { app.previous.clone() };
    let (Some(previous), Some(latest)) = (previous, app.revisions().last()) else {
        return Err(refusal(format!("`{}` has no earlier revision", app.address), "").into());
    };
    let is_at_risk = |(name, service): &(&String, &ServiceShape)| {
        previous.images.get(*name).is_some_and(|old| old.reference != service.image.reference)
            && service.writable.values().any(|source| holds_data(source))
    };
    match latest.shape.services.iter().find(is_at_risk).filter(|_| !downgrade) {
        None => Ok(previous),
        Some((name, _)) => Err(refusal(
            format!("the service `{name}` would start its old image on data that a newer one has opened"),
            "That can destroy it. Restore a backup instead, or pass --downgrade if the format is the same.",
        )
        .into()),
    }
}
