//! Explores every state of the shipped closed ring against a device that may do anything that the
//! rules allow. docs/engines.md says what that proves and what it assumes.

mod device;
mod packed;
mod world;

use alloc::{format, string::String, vec, vec::Vec};
use std::collections::HashMap;
use world::{Bug, Shape, State, World};

/// Visits all states, and returns how many there are or the first property that fails.
fn explore(shape: Shape, bug: Option<Bug>) -> Result<usize, String> {
    let (mut world, first) = World::new(shape, bug);
    let mut numbers = HashMap::from([(first.clone(), 0)]);
    let mut states: Vec<State> = vec![first];
    // For each state, where the steps that need no new frame and change something lead.
    let mut onward: Vec<Vec<usize>> = Vec::new();
    while let Some(state) = states.get(onward.len()).cloned() {
        let mut leads_to = Vec::new();
        for step in world.steps(&state) {
            let next =
                world.take(&state, step).map_err(|why| format!("{why}: {step:?} in {state:?}"))?;
            if next == state {
                continue;
            }
            let number = *numbers.entry(next).or_insert_with_key(|next| {
                states.push(next.clone());
                states.len() - 1
            });
            leads_to.extend(step.is_owed().then_some(number));
        }
        if leads_to.is_empty() && !state.is_at_rest() {
            return Err(format!("wedged in {state:?}"));
        }
        onward.push(leads_to);
    }
    if has_cycle(&onward) { Err("it can spin for ever".into()) } else { Ok(states.len()) }
}

/// Whether any state remains after repeatedly removing those that nothing leads to.
fn has_cycle(onward: &[Vec<usize>]) -> bool {
    let mut ways_in = vec![0; onward.len()];
    onward.iter().flatten().for_each(|&state| ways_in[state] += 1);
    let mut removable: Vec<_> = (0..onward.len()).filter(|&state| ways_in[state] == 0).collect();
    while let Some(state) = removable.pop() {
        for &next in &onward[state] {
            ways_in[next] -= 1;
            removable.extend((ways_in[next] == 0).then_some(next));
        }
    }
    ways_in.iter().any(|&ways| ways > 0)
}

fn holds_for(size: usize, intervals: &[usize], outputs: usize) {
    holds_with(size, intervals, outputs, false);
}

fn holds_with(size: usize, intervals: &[usize], outputs: usize, is_packed: bool) {
    for &interval in intervals {
        let shape = Shape { size, interval, outputs, is_packed };
        let states = explore(shape, None).unwrap_or_else(|why| panic!("{shape:?}: {why}"));
        std::println!("{shape:?}: {states} states");
    }
}

#[test]
fn one_output() {
    holds_for(4, &[1, 2, 4], 1);
    holds_for(6, &[2], 1);
    holds_for(8, &[2, 4], 1);
}

#[test]
fn two_outputs() {
    holds_for(4, &[1, 2, 4], 2);
    holds_for(6, &[2], 2);
}

#[test]
fn three_outputs() {
    holds_for(4, &[1, 2], 3);
}

#[test]
fn one_virtual_function() {
    holds_with(4, &[1, 2, 4], 1, true);
    holds_with(5, &[2], 1, true);
}

#[test]
fn two_virtual_functions() {
    holds_with(3, &[1, 2], 2, true);
}

#[test]
fn planted_bugs_are_caught_on_virtual_functions() {
    for (bug, symptom) in [
        (Bug::RecyclesOnlyWithFrames, "wedged"),
        (Bug::SkipsNothing, "not the frame that is due"),
        (Bug::ForgetsTheContext, "a tail passed the head"),
        (Bug::TrustsStaleDoneBits, "two owners"),
    ] {
        let shape = Shape { size: 4, interval: 2, outputs: 1, is_packed: true };
        let why = explore(shape, Some(bug)).unwrap_err();
        assert!(why.contains(symptom), "{bug:?}: {why}");
    }
}

#[test]
fn planted_bugs_are_caught() {
    for (bug, symptom) in [
        (Bug::RecyclesOnlyWithFrames, "wedged"),
        (Bug::IgnoresLastOutput, "two owners"),
        (Bug::NeverAsksForTheHead, "wedged"),
        (Bug::SkipsNothing, "not the frame that is due"),
    ] {
        let shape = Shape { size: 4, interval: 2, outputs: 2, is_packed: false };
        let why = explore(shape, Some(bug)).unwrap_err();
        assert!(why.contains(symptom), "{bug:?}: {why}");
    }
}

#[test]
fn a_cycle_is_found() {
    assert!(!has_cycle(&[vec![1, 2], vec![2], vec![]]));
    assert!(has_cycle(&[vec![1], vec![2], vec![1]]));
}
