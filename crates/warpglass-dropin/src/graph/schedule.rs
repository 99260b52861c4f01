//! Lays a graph's nodes out on streams, which then have the order of its edges and no more.
//!
//! Each stream takes a branch: a chain of nodes of which each follows the last through edges. An
//! edge between two branches becomes an event.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Kind;

/// Past this many nodes side by side, some share a branch. That can hide a race but not invent one.
const MAX_BRANCHES: usize = 256;

pub struct Schedule {
    /// Every node, each after those that it depends on.
    pub turns: Vec<Turn>,
    pub branches: usize,
}

pub struct Turn {
    pub node: usize,
    pub branch: usize,
    /// The earlier turns, on other branches, that it waits for.
    pub awaits: Vec<usize>,
    pub is_awaited: bool,
}

impl Schedule {
    /// `dependencies` has a list for each node. Fails with a node that a cycle holds up.
    pub fn new(kinds: &[Kind], dependencies: &[Vec<usize>]) -> Result<Self, usize> {
        let (mut turns, mut turn_of) = (Vec::<Turn>::new(), vec![0; kinds.len()]);
        // For each turn, and each branch: one more than the last turn there that it follows or is.
        let mut clocks: Vec<Vec<usize>> = Vec::new();
        // The same for the end of each branch.
        let mut ends: Vec<usize> = Vec::new();
        for (turn, node) in sorted(kinds, dependencies)?.into_iter().enumerate() {
            let earlier = || dependencies[node].iter().map(|&other| turn_of[other]);
            let mut clock = vec![0; ends.len()];
            for other in earlier() {
                clock.iter_mut().zip(&clocks[other]).for_each(|(own, &it)| *own = it.max(*own));
            }
            let continued = earlier().map(|other| turns[other].branch).chain(0..ends.len());
            let branch = { continued }.find(|&branch| clock[branch] == ends[branch]);
            let branch = branch.unwrap_or(match ends.len() {
                MAX_BRANCHES => turn % MAX_BRANCHES,
                next => next,
            });
            for list in [&mut ends, &mut clock] {
                list.resize(list.len().max(branch + 1), 0);
                list[branch] = turn + 1;
            }
            let awaits: Vec<_> = earlier().filter(|&it| turns[it].branch != branch).collect();
            awaits.iter().for_each(|&other| turns[other].is_awaited = true);
            turns.push(Turn { node, branch, awaits, is_awaited: false });
            clocks.push(clock);
            turn_of[node] = turn;
        }
        Ok(Self { turns, branches: ends.len() })
    }
}

/// Where the edges leave a choice, memory comes early and goes late, so that a missing edge shows
/// as a race with both its sides. Host functions go last, as the host learns what they follow.
fn sorted(kinds: &[Kind], dependencies: &[Vec<usize>]) -> Result<Vec<usize>, usize> {
    let place = |node: usize| {
        let lateness = match kinds[node] {
            Kind::Allocate | Kind::Empty | Kind::Child => 0,
            Kind::Free => 2,
            Kind::Host => 3,
            _ => 1,
        };
        Reverse((lateness, node))
    };
    let mut dependents = vec![Vec::new(); kinds.len()];
    for (node, list) in dependencies.iter().enumerate() {
        list.iter().for_each(|&other| dependents[other].push(node));
    }
    let mut missing: Vec<_> = dependencies.iter().map(Vec::len).collect();
    let roots = (0..kinds.len()).filter(|&node| missing[node] == 0);
    let (mut ready, mut order) = (roots.map(place).collect::<BinaryHeap<_>>(), Vec::new());
    while let Some(Reverse((_, node))) = ready.pop() {
        order.push(node);
        for &next in &dependents[node] {
            missing[next] -= 1;
            ready.extend((missing[next] == 0).then(|| place(next)));
        }
    }
    missing.iter().position(|&count| count > 0).map_or(Ok(order), Err)
}
