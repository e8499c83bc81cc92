//! Splitting a suite over the jobs of a CI matrix.

use std::cmp::Reverse;
use std::str::FromStr;

use jigworks_harness::Diagnostic;

use crate::durations::Durations;

/// `INDEX/TOTAL`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: usize,
    pub total: usize,
}

impl FromStr for Shard {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let number = |text: &str| text.trim().parse::<usize>().ok();
        let shard = text.split_once('/').and_then(|(index, total)| {
            let (index, total) = (number(index)?, number(total)?);
            (1..=total)
                .contains(&index)
                .then_some(Self { index, total })
        });
        shard.ok_or_else(|| {
            Diagnostic::error(
                "tpl::testing::malformed_shard",
                format!("`{text}` is not a shard"),
            )
            .with_help("write INDEX/TOTAL with INDEX from 1 to TOTAL, such as `2/4`")
        })
    }
}

impl Shard {
    pub(crate) fn is_balanced(self, durations: &Durations) -> bool {
        self.total > 1 && !durations.is_empty()
    }

    /// For each of the names, which are sorted, whether it is in this shard.
    pub(crate) fn members(self, names: &[&str], durations: &Durations) -> Vec<bool> {
        let count = names.len();
        if !self.is_balanced(durations) {
            let start = |shard: usize| shard * (count / self.total) + shard.min(count % self.total);
            let own = start(self.index - 1)..start(self.index);
            return (0..count).map(|index| own.contains(&index)).collect();
        }
        let recorded = |name: &&str| durations.get(name).map(u128::from);
        let known: Vec<_> = names.iter().filter_map(recorded).collect();
        let mean = known.iter().sum::<u128>() / known.len().max(1) as u128;
        // Nothing weighs nothing: quick cases would pile up on one shard and leave others empty.
        let weight = |index: usize| recorded(&names[index]).unwrap_or(mean).max(1);
        let mut order: Vec<_> = (0..count).collect();
        order.sort_by_key(|&index| Reverse(weight(index)));
        let mut loads = vec![0; self.total.min(count)];
        let mut members = vec![false; count];
        for index in order {
            let lightest = (0..loads.len())
                .min_by_key(|&shard| loads[shard])
                .unwrap_or(0);
            loads[lightest] += weight(index);
            members[index] = lightest + 1 == self.index;
        }
        members
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

    fn shards(total: usize, durations: &Durations) -> Vec<String> {
        let names = |index| {
            let members = Shard { index, total }.members(&NAMES, durations);
            let own = NAMES.iter().zip(members).filter(|(_, is_own)| *is_own);
            own.map(|(name, _)| *name).collect()
        };
        (1..=total).map(names).collect()
    }

    #[test]
    fn without_durations_shards_are_consecutive_runs() {
        assert_eq!(shards(3, &Durations::default()), ["abc", "de", "fg"]);
    }

    #[test]
    fn the_slowest_case_goes_to_the_lightest_shard_and_an_unknown_one_weighs_the_mean() {
        let durations = Durations::parse("f", b"a 10\nb 10\nc 10\nd 10\ne 10\ng 100\n").unwrap();
        assert_eq!(shards(3, &durations), ["g", "df", "abce"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn every_case_is_in_one_shard_and_no_shard_is_empty(
            total in 1..=7usize,
            times in prop::collection::btree_map("[a-h]", 0..3u64, 0..8),
        ) {
            let mut durations = Durations::default();
            for (name, time) in times {
                durations.record(&name, time);
            }
            let shards = shards(total, &durations);
            prop_assert!(shards.iter().all(|shard| !shard.is_empty()));
            let mut all: Vec<_> = shards.concat().chars().collect();
            all.sort_unstable();
            prop_assert_eq!(String::from_iter(all), NAMES.concat());
        }
    }
}
