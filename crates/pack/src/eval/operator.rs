//! Binary operators and comparisons.

use std::cmp::Ordering;

use ruff_python_ast::{CmpOp, Operator};

use super::value::{Kind, List, ListId, Shape, Value};
use super::{Machine, Outcome, files, text};

impl Machine<'_> {
    pub(super) fn augment(&mut self, left: Value, operator: Operator, right: &Value) -> Outcome {
        match (&left, operator) {
            (Value::Dict(dict), Operator::BitOr) => self.update(*dict, right)?,
            (Value::List(list), Operator::Add) if self.heap.lists[*list].shape == Shape::List => {
                self.extend(*list, right)?;
            }
            (Value::List(list), Operator::BitOr) => self.extend(*list, right)?,
            _ => return self.binary(&left, operator, right),
        }
        Ok(left)
    }

    pub(super) fn binary(&mut self, left: &Value, operator: Operator, right: &Value) -> Outcome {
        let value = match (left, operator, right) {
            (Value::Int(left), _, Value::Int(right)) => {
                arithmetic(*left, operator, *right).map(Value::Int)
            }
            (Value::Str(_), Operator::Add, Value::Str(_)) => {
                Some(self.concatenate(&[left.clone(), right.clone()], "")?)
            }
            (Value::Str(template), Operator::Mod, _) => {
                let values = match right {
                    Value::List(_) => self.exact_members(right)?,
                    _ => Some(vec![right.clone()]),
                };
                let result = values.and_then(|values| text::percent(template, &values));
                self.spend(result.as_ref().map_or(0, String::len))?;
                result.map(Value::text)
            }
            (Value::Path(_), Operator::Div, _) | (_, Operator::Div, Value::Path(_)) => {
                files::joined(&[left.clone(), right.clone()]).map(|path| files::path(&path))
            }
            (Value::Dict(_), Operator::BitOr, _) | (_, Operator::BitOr, Value::Dict(_)) => {
                let dict = self.heap.dict();
                self.update(dict, left)?;
                self.update(dict, right)?;
                Some(Value::Dict(dict))
            }
            (Value::List(list), Operator::Add | Operator::BitOr, _)
            | (_, Operator::Add | Operator::BitOr, Value::List(list)) => {
                let (mut all, more) = (self.members(left)?, self.members(right)?);
                all.items.extend(more.items);
                all.open = all.open.or(more.open);
                Some(self.reshape(all, self.heap.lists[*list].shape))
            }
            (Value::List(list), Operator::Mult, Value::Int(count)) => {
                let (list, count) = (
                    self.members(&Value::List(*list))?,
                    usize::try_from(*count).unwrap_or(0),
                );
                (list.items.len().saturating_mul(count) <= 1000).then(|| {
                    let items = list
                        .items
                        .iter()
                        .cycle()
                        .take(list.items.len() * count)
                        .cloned()
                        .collect();
                    self.heap.list(List { items, ..list })
                })
            }
            (Value::Unknown(site), ..) | (_, _, Value::Unknown(site)) => {
                Some(Value::Unknown(*site))
            }
            (Value::Object(_), ..) => {
                self.lose(right);
                None
            }
            _ => None,
        };
        Ok(self.or_unknown(value))
    }

    pub(super) fn compare(
        &mut self,
        left: &Value,
        operator: CmpOp,
        right: &Value,
    ) -> Outcome<Option<bool>> {
        let order = || match (left, right) {
            (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
            (Value::Str(left), Value::Str(right)) => Some(left.cmp(right)),
            (Value::List(left), Value::List(right)) => self.order_of_numbers(*left, *right),
            _ => None,
        };
        Ok(match operator {
            CmpOp::Eq | CmpOp::Is => self.equal(left, right),
            CmpOp::NotEq | CmpOp::IsNot => self.equal(left, right).map(|equal| !equal),
            CmpOp::In => self.contains(right, left)?,
            CmpOp::NotIn => self.contains(right, left)?.map(|found| !found),
            CmpOp::Lt => order().map(Ordering::is_lt),
            CmpOp::LtE => order().map(Ordering::is_le),
            CmpOp::Gt => order().map(Ordering::is_gt),
            CmpOp::GtE => order().map(Ordering::is_ge),
        })
    }

    /// How two versions, written as tuples, compare.
    fn order_of_numbers(&self, left: ListId, right: ListId) -> Option<Ordering> {
        let (left, right) = (&self.heap.lists[left].items, &self.heap.lists[right].items);
        for pair in left.iter().zip(right) {
            match (&pair.0.value, &pair.1.value) {
                (Value::Int(left), Value::Int(right)) if left == right => {}
                (Value::Int(left), Value::Int(right)) => return Some(left.cmp(right)),
                _ => return None,
            }
        }
        Some(left.len().cmp(&right.len()))
    }

    pub(super) fn equal(&self, left: &Value, right: &Value) -> Option<bool> {
        let is_instance = |value| {
            matches!(
                self.heap.kind(value),
                Some((_, Kind::Instance(_) | Kind::Record(..)))
            )
        };
        match (left, right) {
            (Value::Unknown(_), _) | (_, Value::Unknown(_)) | (Value::Float, Value::Float) => None,
            _ if left == right => Some(true),
            // An imported module, class or function is neither `None` nor something of the pack's.
            (Value::External(name), Value::None) | (Value::None, Value::External(name)) => {
                (!name.contains(".args.")).then_some(false)
            }
            (Value::None, _) | (_, Value::None) => Some(false),
            _ if is_instance(left) || is_instance(right) => None,
            (Value::Object(_), _) | (_, Value::Object(_)) => Some(false),
            (Value::List(_), Value::List(_))
            | (Value::Dict(_), Value::Dict(_))
            | (Value::Int(_), Value::Bool(_))
            | (Value::Bool(_), Value::Int(_)) => None,
            _ if left.is_opaque() || right.is_opaque() => None,
            _ => Some(false),
        }
    }

    pub(super) fn contains(&mut self, container: &Value, member: &Value) -> Outcome<Option<bool>> {
        if let Value::Str(text) = container {
            return Ok(member.as_str().map(|part| text.contains(part)));
        }
        // ComfyUI has not imported what it does not install, such as a test runner.
        if *container == Value::Dict(self.sys_modules)
            && let Some(name) = member.as_str()
            && !self.pack.provides(name)
        {
            return Ok(Some(self.heap.dicts[self.sys_modules].item(name).is_some()));
        }
        if let Value::Dict(dict) = container {
            let dict = &self.heap.dicts[*dict];
            return Ok(member.key().and_then(|key| match dict.item(&key) {
                Some(item) => item.doubt.is_none().then_some(true),
                None => dict.open.is_none().then_some(false),
            }));
        }
        let Value::List(list) = container else {
            return Ok(None);
        };
        self.spend(self.heap.lists[*list].items.len() / 16)?;
        let list = &self.heap.lists[*list];
        let mut result = list.open.is_none().then_some(false);
        for item in &list.items {
            match self.equal(&item.value, member) {
                Some(true) if item.doubt.is_none() => return Ok(Some(true)),
                Some(false) => {}
                _ => result = None,
            }
        }
        Ok(result)
    }
}

fn arithmetic(left: i64, operator: Operator, right: i64) -> Option<i64> {
    match operator {
        Operator::Add => left.checked_add(right),
        Operator::Sub => left.checked_sub(right),
        Operator::Mult => left.checked_mul(right),
        Operator::Pow => left.checked_pow(u32::try_from(right).ok()?),
        Operator::FloorDiv if right > 0 => left.checked_div_euclid(right),
        Operator::Mod if right > 0 => left.checked_rem_euclid(right),
        _ => None,
    }
}
