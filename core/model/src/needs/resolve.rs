//! Chooses a provider for `auto` and `dedicated`. It reads sockets, and knows no product by name.

use std::collections::BTreeMap;

use super::{Catalog, Need, Provision, answers};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::digest;
use crate::identity::{Address, Name, Party, Placement, Reference};
use crate::inventory::{Inventory, Node};
use crate::record::Phase;
use crate::text::list;

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// An app or a connection.
    pub reference: Reference,
    /// Set where Plugwire runs the provider.
    pub provision: Option<Provision>,
}

pub struct Chooser<'a> {
    pub inventory: &'a Inventory,
    pub catalog: &'a Catalog,
    /// Capability to provider reference.
    pub defaults: &'a BTreeMap<String, String>,
}

/// One plug that asks for a provider.
#[derive(Clone, Copy)]
struct Ask<'a> {
    consumer: &'a Address,
    plug: &'a str,
    /// The names that the socket must answer to, the capability first.
    wanted: &'a [&'a str],
    placement: Placement,
    kind: Option<&'a str>,
}

fn refusal(code: Code, summary: String, advice: String) -> Diagnostics {
    Diagnostic::error(code, summary).detail(advice).into()
}

impl Chooser<'_> {
    /// The provider for the plug, and after it those that running it would bring in turn.
    pub fn choose(
        &self,
        consumer: &Address,
        plug: &str,
        wanted: &[&str],
        placement: Placement,
        kind: Option<&Name>,
    ) -> Result<Vec<Choice>> {
        let mut chosen = Vec::new();
        self.close(
            Ask { consumer, plug, wanted, placement, kind: kind.map(Name::as_str) },
            &mut Vec::new(),
            &mut chosen,
        )?;
        Ok(chosen)
    }

    /// `trail` is the catalogue entries that led here.
    fn close(&self, ask: Ask, trail: &mut Vec<String>, chosen: &mut Vec<Choice>) -> Result<()> {
        let choice = self.one(ask)?;
        if let Some(Provision { kind, .. }) =
            choice.provision.as_ref().filter(|provision| trail.contains(&provision.kind))
        {
            let summary = format!("the catalogue entry `{kind}` needs itself: {} needs {kind}", trail.join(" needs "));
            return Err(refusal(
                Code::NeedCyclic,
                summary,
                "Break the cycle with `defaults`, or in the entries' `needs`.".into(),
            ));
        }
        if chosen.contains(&choice) {
            return Ok(());
        }
        chosen.push(choice.clone());
        let (Reference::App { address, .. }, Some(Provision { kind, .. })) = (&choice.reference, &choice.provision)
        else {
            return Ok(());
        };
        trail.push(kind.clone());
        for Need { capability, plug } in self.catalog.get(kind).into_iter().flat_map(|entry| &entry.needs) {
            self.close(
                Ask { consumer: address, plug, wanted: &[capability], placement: Placement::Auto, kind: None },
                trail,
                chosen,
            )?;
        }
        trail.pop();
        Ok(())
    }

    fn one(&self, ask: Ask) -> Result<Choice> {
        if let Some(bound) = self.bound(ask) {
            return Ok(bound);
        }
        let capability = ask.wanted.first().copied().unwrap_or(ask.plug);
        let default = self.defaults.get(capability).filter(|_| ask.kind.is_none());
        match default.map(|text| Reference::parse(text, &ask.consumer.scope)).transpose()? {
            Some(Reference::Provisioned { placement, kind }) => {
                let placement = if ask.placement == Placement::Dedicated { ask.placement } else { placement };
                self.provision(Ask { placement, kind: kind.as_ref().map(Name::as_str), ..ask })
            }
            Some(reference) if ask.placement == Placement::Auto => self.by_default(ask, capability, reference),
            _ => self.provision(ask),
        }
    }

    /// Where the plug was last wired with this placement, if that is still to be had.
    fn bound(&self, ask: Ask) -> Option<Choice> {
        let plug = self.inventory.nodes.get(&ask.consumer.to_string())?.plugs.get(ask.plug)?;
        let name = if ask.placement == Placement::Auto { plug.bound.as_ref()? } else { plug.dedicated.as_ref()? };
        let node = self.inventory.nodes.get(name)?;
        let is_there = node.provision.is_some() || node.phase == Phase::Live || plug.provider.as_ref() == Some(name);
        let is_right = ask.kind.is_none_or(|kind| node.kind.as_deref() == Some(kind)) && node.answers(ask.wanted);
        // A default may have named one of several sockets that fit.
        let wired = plug.socket.as_ref().filter(|_| plug.provider.as_ref() == Some(name));
        let socket = wired.or(plug.home.as_ref().filter(|home| home.provider == *name).map(|home| &home.socket));
        let fits = |socket: &&String| {
            let offered = node.sockets.get(*socket).map(|facts| (*socket, &facts.provides));
            node.provision.is_none() && offered.is_some_and(|offered| answers([offered], ask.wanted))
        };
        let reference = match name.parse().ok().filter(|_| is_there && is_right)? {
            Party::App(address) => Reference::App { address, socket: socket.filter(fits).map(|it| it.as_str().into()) },
            Party::Connection { name, .. } => Reference::Connection(name),
        };
        Some(Choice { reference, provision: node.provision.clone() })
    }

    fn by_default(&self, ask: Ask, capability: &str, reference: Reference) -> Result<Choice> {
        let (party, tenant) = (reference.party(&ask.consumer.scope), &ask.consumer.scope.tenant);
        let node = party
            .as_ref()
            .and_then(|party| self.inventory.nodes.get(&party.to_string()))
            .filter(|node| node.phase == Phase::Live && (node.revision.is_some() || node.external));
        let (subject, advice) =
            (format!("`{reference}`, the default for `{capability}`,"), "Change `defaults` in the provider block.");
        let is_foreign = |node: &Node| {
            matches!(&party, Some(Party::App(address)) if address.scope.tenant != *tenant)
                && !node.shared_with.contains(&tenant.to_string())
        };
        match node {
            Some(node) if is_foreign(node) => Err(refusal(
                Code::NeedForeign,
                format!("{subject} belongs to another tenant"),
                format!("{advice} Or its `shared_with` must list \"{tenant}\"."),
            )),
            Some(node) if !node.answers(ask.wanted) => Err(refusal(
                Code::NeedIncompatible,
                format!("{subject} does not offer it"),
                format!("Its sockets: {}. {advice}", list(node.sockets.keys())),
            )),
            _ => Ok(Choice { reference, provision: None }),
        }
    }

    fn provision(&self, ask: Ask) -> Result<Choice> {
        let kind = self.entry(ask)?;
        let is_sole = ask.placement == Placement::Dedicated || self.catalog[kind].per_edge;
        let provision =
            Provision { kind: kind.into(), edge: is_sole.then(|| (ask.consumer.to_string(), ask.plug.into())) };
        let name = match &provision.edge {
            None => format!("shared-{kind}"),
            Some(_) => {
                let short = |text: &str| format!("{text:.24}").trim_end_matches(['-', '_']).to_owned();
                format!("{}-{}-{}", short(ask.consumer.name.as_str()), short(kind), digest::short(&provision, 6))
            }
        };
        let address = Address { scope: ask.consumer.scope.clone(), name: name.parse()? };
        if self
            .inventory
            .nodes
            .get(&address.to_string())
            .is_some_and(|node| node.provision.as_ref() != Some(&provision))
        {
            let advice = format!("Wire the plug to it by name, or choose `dedicated:{kind}`.");
            return Err(refusal(
                Code::NeedForeign,
                format!("`{address}` exists, and Plugwire did not provision it"),
                advice,
            ));
        }
        Ok(Choice { reference: Reference::App { address, socket: None }, provision: Some(provision) })
    }

    fn entry<'s>(&'s self, ask: Ask<'s>) -> Result<&'s str> {
        let by_plug = [ask.plug];
        let wanted = if ask.wanted.is_empty() && ask.kind.is_none() { &by_plug } else { ask.wanted };
        let fitting: Vec<_> =
            self.catalog.iter().filter(|(_, entry)| answers(&entry.sockets, wanted)).map(|(name, _)| &**name).collect();
        let capability = list(wanted);
        match (ask.kind, &fitting[..]) {
            (Some(kind), _) if fitting.contains(&kind) => Ok(kind),
            (Some(kind), _) if self.catalog.contains_key(kind) => Err(refusal(
                Code::NeedIncompatible,
                format!("`{kind}` does not offer {capability}"),
                format!("Entries that do: {}.", list(fitting)),
            )),
            (Some(kind), _) => Err(refusal(
                Code::NeedMissing,
                format!("no catalogue has an entry `{kind}`"),
                format!("Entries: {}.", list(self.catalog.keys())),
            )),
            (None, [only]) => Ok(only),
            (None, []) => {
                let sockets = self.catalog.values().flat_map(|entry| &entry.sockets);
                let offered: std::collections::BTreeSet<_> =
                    sockets.flat_map(|(name, others)| others.iter().chain([name])).collect();
                let advice = format!(
                    "They offer {}. Name a provider in `integrations` or `defaults`, or add to `catalogs`.",
                    list(offered)
                );
                Err(refusal(Code::NeedMissing, format!("no catalogue entry offers {capability}"), advice))
            }
            (None, [first, ..]) => {
                let advice =
                    format!("Choose one, as in `{} = \"auto:{first}\"` in `integrations`, or in `defaults`.", ask.plug);
                Err(refusal(Code::NeedAmbiguous, format!("{} all offer {capability}", list(&fitting)), advice))
            }
        }
    }
}
