//! The edges of a target, as data and in three notations. Names and plugs hold nothing that a notation must escape.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::Serialize;

use super::Drift;
use crate::inventory::{Health, Inventory};

#[derive(Clone, Debug, Serialize)]
pub struct Graph {
    pub nodes: BTreeSet<String>,
    pub edges: Vec<Arrow>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Arrow {
    pub app: String,
    pub plug: String,
    pub provider: String,
    /// Why it does not work.
    pub broken: Option<String>,
}

impl Graph {
    pub fn of(inventory: &Inventory, drift: &Drift) -> Self {
        let serving =
            || inventory.nodes.iter().filter(|(name, node)| node.serves() && *name != crate::inventory::GATEWAY);
        let arrow = |app: &String, (plug, provider): (String, String)| {
            let of_provider = match inventory.nodes.get(&provider).filter(|node| node.serves()).map(|node| node.health)
            {
                None => Some("the provider is gone"),
                Some(Health::Stopped) => Some("the provider is stopped"),
                Some(Health::Failing) => Some("the provider is failing"),
                Some(Health::Working | Health::Unknown) => None,
            };
            let of_edge = drift.get(app).into_iter().flatten().find(|reason| reason.broken_plug() == Some(&plug));
            let broken = of_provider.map(String::from).or(of_edge.map(ToString::to_string));
            Arrow { app: app.clone(), plug, provider, broken }
        };
        let edges: Vec<_> = serving().flat_map(|(app, node)| node.edges().map(move |edge| arrow(app, edge))).collect();
        let nodes = serving().map(|(name, _)| name).chain(edges.iter().map(|edge| &edge.provider)).cloned().collect();
        Self { nodes, edges }
    }

    /// Each app with its own edges. A tree to the leaves could be far larger than the graph.
    pub fn text(&self) -> String {
        let (mut text, mut edges) = (String::new(), self.edges.iter().peekable());
        for node in &self.nodes {
            writeln!(text, "{node}").ok();
            while let Some(Arrow { plug, provider, broken, .. }) = edges.next_if(|edge| edge.app == *node) {
                let branch = if edges.peek().is_some_and(|next| next.app == *node) { '├' } else { '└' };
                let mark = broken.as_ref().map(|why| format!("  BROKEN: {why}")).unwrap_or_default();
                writeln!(text, "{branch}─ {plug} → {provider}{mark}").ok();
            }
        }
        text
    }

    pub fn mermaid(&self) -> String {
        let ids: BTreeMap<_, _> = self.nodes.iter().zip(0..).collect();
        let nodes = ids.iter().map(|(name, id)| format!("  n{id}[\"{name}\"]\n"));
        let edges = self.edges.iter().map(|edge| {
            let line = if edge.broken.is_some() { "-.-x" } else { "-->" };
            format!("  n{} {line}|\"{}\"| n{}\n", ids[&edge.app], edge.label(), ids[&edge.provider])
        });
        format!("flowchart LR\n{}", nodes.chain(edges).collect::<String>())
    }

    pub fn dot(&self) -> String {
        let nodes = self.nodes.iter().map(|name| format!("  \"{name}\";\n"));
        let edges = self.edges.iter().map(|edge| {
            let style = if edge.broken.is_some() { ", color=red, style=dashed" } else { "" };
            format!("  \"{}\" -> \"{}\" [label=\"{}\"{style}];\n", edge.app, edge.provider, edge.label())
        });
        format!("digraph plugwire {{\n  rankdir=LR;\n{}}}\n", nodes.chain(edges).collect::<String>())
    }
}

impl Arrow {
    fn label(&self) -> String {
        format!("{}{}", self.plug, if self.broken.is_some() { " (broken)" } else { "" })
    }
}
