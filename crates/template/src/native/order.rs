//! The order in which things are asked and worked out: each after what it needs.

use std::collections::{BTreeSet, HashMap};

use jigworks_harness::{Diagnostic, Location, Result};

use crate::jinja::{Engine, Facts, Names};
use crate::model::Model;
use crate::{Choices, Formula};

/// Evaluation recurses along such a chain.
const LONGEST_CHAIN: usize = 200;

/// Dependencies are visited in this order, then by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Question,
    Computed,
    Data,
}

struct Node<'a> {
    kind: Kind,
    place: &'a Location,
    needs: Vec<(String, &'a Location)>,
}

/// Checks the references between the model's entries, and sorts its questions.
pub fn settle(model: &mut Model, engine: &Engine, names: &Names) -> Result<()> {
    let nodes = nodes(model, engine)?;
    let mut walk = Walk {
        nodes: nodes
            .iter()
            .map(|(name, node)| (name.as_str(), node))
            .collect(),
        path: Vec::new(),
        depths: indexmap::IndexMap::new(),
    };
    for (name, place) in nodes.iter().flat_map(|(_, node)| &node.needs) {
        if name == "data" || !(names.has(name) || engine.has_global(name)) {
            return Err(names
                .undeclared("tpl::graph::unknown_reference", name)
                .with_help("name a question, a computed value or `data.NAME`")
                .suggesting(name, &names.declared)
                .located((*place).clone()));
        }
    }
    for (name, _) in &nodes {
        walk.visit(name)?;
    }
    let depths = walk.depths;
    let positions: HashMap<_, _> = depths
        .keys()
        .enumerate()
        .map(|(index, name)| ((*name).to_owned(), index))
        .collect();
    let order = depths.keys().map(|name| (*name).to_owned()).collect();
    model.order = order;
    model
        .questions
        .sort_by_key(|question| positions.get(&question.name).copied());
    Ok(())
}

/// In the order in which a walk starts from them.
fn nodes<'a>(model: &'a Model, engine: &Engine) -> Result<Vec<(String, Node<'a>)>> {
    let node = |kind, place, formulas: &[Option<&'a Formula>]| {
        let mut needs = Vec::new();
        for formula in formulas.iter().flatten() {
            needs.extend(
                references(formula, engine)?
                    .into_iter()
                    .map(|name| (name, &formula.place)),
            );
        }
        Ok::<_, Diagnostic>(Node { kind, place, needs })
    };
    let mut nodes = Vec::new();
    for data in &model.data {
        let formulas = [
            Some(&data.source),
            data.reference.as_ref(),
            data.path.as_ref(),
        ];
        nodes.push((
            format!("data.{}", data.name),
            node(Kind::Data, &data.source.place, &formulas)?,
        ));
    }
    for question in &model.questions {
        let mut node = node(
            Kind::Question,
            &question.place,
            &[question.when.as_ref(), question.default.as_ref()],
        )?;
        if let Choices::From(path) = &question.choices {
            let parts = if path.starts_with("data.") { 2 } else { 1 };
            node.needs.push((
                path.split('.').take(parts).collect::<Vec<_>>().join("."),
                &question.place,
            ));
        }
        nodes.push((question.name.clone(), node));
    }
    for (name, formula) in &model.computed {
        nodes.push((
            name.clone(),
            node(Kind::Computed, &formula.place, &[Some(formula)])?,
        ));
    }
    Ok(nodes)
}

/// The names that a formula reads; data is named as `data.NAME`.
pub fn references(formula: &Formula, engine: &Engine) -> Result<Vec<String>> {
    let Some(text) = formula.source() else {
        return Ok(Vec::new());
    };
    let facts = Facts::of(text, engine.dialect(), |error, _| {
        error.located(formula.place.clone())
    })?;
    let names = facts
        .reads
        .into_iter()
        .map(|read| match (read.mention.name, read.member) {
            ("data", Some(member)) => format!("data.{member}"),
            (name, _) => name.to_owned(),
        });
    Ok(names.collect())
}

struct Walk<'a> {
    nodes: HashMap<&'a str, &'a Node<'a>>,
    path: Vec<&'a str>,
    /// What is finished, in order, with the length of the longest chain below it.
    depths: indexmap::IndexMap<&'a str, usize>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, name: &'a str) -> Result<usize> {
        let node = self.nodes[name];
        let error = |code, message: String, help| {
            Err(Diagnostic::error(code, message)
                .located(node.place.clone())
                .with_help(help))
        };
        let too_long = || {
            error(
                "tpl::eval::limit",
                format!(
                    "`{name}` is in a chain of more than {LONGEST_CHAIN} values that need one another"
                ),
                "shorten the chain",
            )
        };
        if let Some(depth) = self.depths.get(name) {
            return Ok(*depth);
        } else if let Some(start) = self.path.iter().position(|step| *step == name) {
            let circle = self.path[start..].join(" -> ");
            return error(
                "tpl::graph::cycle",
                format!("these need one another: {circle} -> {name}"),
                "break the circle",
            );
        } else if self.path.len() > LONGEST_CHAIN {
            return too_long();
        }
        self.path.push(name);
        let needs = node
            .needs
            .iter()
            .filter_map(|(need, _)| Some((self.nodes.get(need.as_str())?.kind, need.as_str())));
        let mut depth = 0;
        for (_, need) in needs.collect::<BTreeSet<_>>() {
            depth = depth.max(self.visit(need)? + 1);
        }
        self.path.pop();
        self.depths.insert(name, depth);
        if depth > LONGEST_CHAIN {
            too_long()
        } else {
            Ok(depth)
        }
    }
}
