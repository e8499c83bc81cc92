//! Reading the levels, the lanes, and how each lane ends.

use super::Ending;
use super::file::{At, Test};
use super::read::{Reader, written};
use crate::{Lane, Level};
use jigworks_harness::{Result, text};

impl Reader {
    pub(super) fn levels(&self, test: &Test) -> Result<Vec<Level>> {
        let Some(listed) = &test.levels else {
            return Ok(Level::DEFAULT.to_vec());
        };
        let mut levels = Vec::new();
        for name in self.strings(Some(listed))? {
            match Level::find(&name.text) {
                // The hook is planned because it is configured, not because it is listed.
                Some(Level::Custom) if test.custom.is_some() => {}
                Some(Level::Custom) => {
                    let help =
                        "set `custom = \"tests/hook.py\"` under `[test]`, or remove the level";
                    return Err(self.invalid(
                        name.span,
                        "the level `custom` has no hook to run",
                        help,
                    ));
                }
                Some(level) => levels.push(level),
                None if name.text == "all" => levels.extend(
                    Level::ALL
                        .into_iter()
                        .filter(|level| *level != Level::Custom),
                ),
                None => return Err(self.unknown("level", &name, &Level::ALL.map(Level::name))),
            }
        }
        if levels.is_empty() && test.custom.is_none() {
            return Err(self.invalid(
                listed.span(),
                "no level is listed, so nothing would be checked",
                "list a level, or remove the key",
            ));
        }
        Ok(levels)
    }

    pub(super) fn lane(&self, name: &At<String>) -> Result<Lane> {
        Lane::find(name).ok_or_else(|| {
            let spellings = Lane::ALL.iter().flat_map(Lane::spellings);
            let help = format!("use one of {}", text::quoted(Lane::ALL.map(|lane| lane.id)));
            self.invalid(name.span(), format!("unknown lane `{}`", **name), help)
                .suggesting(&name.replace("gpu", "cuda"), spellings)
        })
    }

    pub(super) fn lanes(&mut self, test: &Test) -> Result<Vec<Lane>> {
        let mut switches = Vec::new();
        if let Some(platforms) = &test.platforms {
            for name in platforms.platforms.iter().flatten() {
                switches.push((self.lane(name)?, true));
            }
            for (name, enabled) in &platforms.switches {
                let renamed = Lane::find(&name.replace("_gpu", "_cuda"));
                switches.push((renamed.map_or_else(|| self.lane(name), Ok)?, *enabled));
            }
        }
        if let Some(lanes) = &test.lanes {
            if let Some(platforms) = &test.platforms {
                self.no_effect(
                    platforms.span(),
                    "`[test.platforms]`",
                    "remove it: `[test.lanes]` lists the lanes",
                );
            }
            switches = lanes
                .lanes
                .iter()
                .map(|name| Ok((self.lane(name)?, true)))
                .collect::<Result<_>>()?;
        } else if test.platforms.is_none() {
            switches.push((Lane::ALL[0], true));
        }
        let tables = Lane::ALL.into_iter().zip(test.lane_tables());
        switches.extend(tables.filter_map(|(lane, table)| Some((lane, table?.enabled?))));
        let mut lanes = Vec::new();
        for (lane, enabled) in switches {
            if !enabled {
                lanes.retain(|listed| *listed != lane);
            } else if !lanes.contains(&lane) {
                lanes.push(lane);
            }
        }
        Ok(lanes)
    }

    pub(super) fn endings(&self, test: &Test) -> Result<Vec<Ending>> {
        let terminals: Vec<_> = Level::ALL
            .into_iter()
            .filter(|level| level.is_terminal())
            .map(Level::name)
            .collect();
        let terminal = |name: &At<String>| {
            let level = Level::find(name).filter(|level| level.is_terminal());
            level.ok_or_else(|| self.unknown("terminal level", &written(name), &terminals))
        };
        let tables = Lane::ALL
            .into_iter()
            .zip(test.lane_tables())
            .filter_map(|(lane, table)| Some((lane, table?)));
        tables
            .map(|(lane, table)| {
                let terminal = table.terminal.as_ref().map(terminal).transpose()?;
                Ok(Ending {
                    lane,
                    terminal,
                    skip_workflow: table.skip_workflow == Some(true),
                })
            })
            .collect()
    }
}
