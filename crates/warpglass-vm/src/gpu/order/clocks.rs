//! Vector clocks over streams and the host.
//!
//! Each piece of work gets the next number as its time, in the lane of its stream. A clock has, for
//! each lane, the time of the last work there that is sure to have finished. All host threads share
//! one clock, as they can tell each other things in ways that the device never sees.

use std::collections::VecDeque;

/// How many destroyed streams with unfinished work keep their lanes. Past that, a new stream takes
/// over the oldest, and seems to follow its work: a race may be missed, but none is made up.
const MAX_RETIRED: usize = 64;

/// A stream's place in every clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Lane(pub usize);

impl Lane {
    pub const LEGACY: Self = Self(0);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub lane: Lane,
    pub time: u64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Clock(Vec<u64>);

impl Clock {
    pub fn at(&self, lane: Lane) -> u64 {
        self.0.get(lane.0).copied().unwrap_or(0)
    }

    pub fn covers(&self, stamp: Stamp) -> bool {
        stamp.time <= self.at(stamp.lane)
    }

    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }
}

#[derive(Debug, Default)]
struct Stream {
    clock: Clock,
    /// Whether it takes turns with the legacy stream.
    blocking: bool,
    retired: bool,
}

#[derive(Debug)]
pub(crate) struct Clocks {
    streams: Vec<Stream>,
    retired: VecDeque<Lane>,
    host: Clock,
    /// All blocking streams together: what the legacy stream waits for.
    blocking: Clock,
    now: u64,
}

impl Default for Clocks {
    fn default() -> Self {
        let (streams, retired) = (vec![Stream::default()], VecDeque::new());
        Self { streams, retired, host: Clock::default(), blocking: Clock::default(), now: 0 }
    }
}

impl Clocks {
    pub fn open(&mut self, blocking: bool) -> Lane {
        let finished = self.retired.iter().position(|&lane| self.is_finished(lane));
        let reused = finished.or((self.retired.len() >= MAX_RETIRED).then_some(0));
        let lane = reused.and_then(|index| self.retired.remove(index)).unwrap_or_else(|| {
            self.streams.push(Stream::default());
            Lane(self.streams.len() - 1)
        });
        let stream = &mut self.streams[lane.0];
        if finished.is_some() {
            stream.clock = Clock::default();
        }
        (stream.blocking, stream.retired) = (blocking, false);
        lane
    }

    pub fn close(&mut self, lane: Lane) {
        self.streams[lane.0].retired = true;
        self.retired.push_back(lane);
    }

    /// What the last work of a lane follows, itself included.
    pub fn of(&self, lane: Lane) -> &Clock {
        &self.streams[lane.0].clock
    }

    /// Whether the host knows that all work of a lane has finished.
    pub fn is_finished(&self, lane: Lane) -> bool {
        self.of(lane).at(lane) <= self.host.at(lane)
    }

    /// Whether there is another stream in use whose work could run beside this one's.
    pub fn has_rival(&self, lane: Lane) -> bool {
        let own = &self.streams[lane.0];
        let is_rival = |(index, other): (usize, &Stream)| match Lane(index) {
            same if same == lane => false,
            Lane::LEGACY => !own.blocking && other.clock.at(Lane::LEGACY) > 0,
            gone if other.retired && self.is_finished(gone) => false,
            _ => !(lane == Lane::LEGACY && other.blocking),
        };
        self.streams.iter().enumerate().any(is_rival)
    }

    /// Anything that is put in a stream first waits for what the host knows to have finished, and
    /// for its turn with the legacy stream.
    fn advance(&mut self, lane: Lane, change: impl FnOnce(&mut Clock)) -> &Clock {
        let blocking = self.streams[lane.0].blocking;
        let mut clock = std::mem::take(&mut self.streams[lane.0].clock);
        clock.join(&self.host);
        if lane == Lane::LEGACY {
            clock.join(&self.blocking);
        } else if blocking {
            clock.join(self.of(Lane::LEGACY));
        }
        change(&mut clock);
        if blocking {
            self.blocking.join(&clock);
        }
        self.streams[lane.0].clock = clock;
        self.of(lane)
    }

    /// Adds a piece of work.
    pub fn issue(&mut self, lane: Lane) -> Stamp {
        self.now += 1;
        let time = self.now;
        self.advance(lane, |clock| {
            clock.0.resize(clock.0.len().max(lane.0 + 1), 0);
            clock.0[lane.0] = time;
        });
        Stamp { lane, time }
    }

    /// The point after all that is now in a stream.
    pub fn mark(&mut self, lane: Lane) -> Clock {
        self.advance(lane, |_| {}).clone()
    }

    /// The point after all work.
    pub fn mark_all(&self) -> Clock {
        Clock(self.streams.iter().enumerate().map(|(lane, it)| it.clock.at(Lane(lane))).collect())
    }

    pub fn wait(&mut self, lane: Lane, point: &Clock) {
        self.advance(lane, |clock| clock.join(point));
    }

    /// The host learns that a point has been passed.
    pub fn learn(&mut self, point: &Clock) {
        self.host.join(point);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn streams_that_come_and_go_need_few_lanes() {
        let mut clocks = Clocks::default();
        for _ in 0..1000 {
            let lane = clocks.open(false);
            clocks.issue(lane);
            clocks.close(lane);
        }
        assert_eq!(clocks.streams.len(), 1 + MAX_RETIRED);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Against a model that keeps, as bits, the whole set of work before each point.
        #[test]
        fn work_follows_exactly_what_a_plain_model_says(
            steps in prop::collection::vec((0..12u8, 0..4usize, 0..2usize), 0..128),
        ) {
            let mut clocks = Clocks::default();
            let mut blocks = [false, true, true, false];
            let mut lanes = [Lane::LEGACY, clocks.open(true), clocks.open(true), clocks.open(false)];
            let (mut before, mut blocking, mut host) = ([0u128; 4], 0u128, 0u128);
            let mut events = [(); 2].map(|()| (Clock::default(), 0u128));
            let mut stamps = Vec::new();
            for (action, stream, event) in steps {
                let lane = lanes[stream];
                if action < 9 {
                    before[stream] |= host | match (stream, blocks[stream]) {
                        (0, _) => blocking,
                        (_, true) => before[0],
                        _ => 0,
                    };
                }
                match action {
                    0..4 => {
                        before[stream] |= 1 << stamps.len();
                        stamps.push(clocks.issue(lane));
                        for (index, &stamp) in stamps.iter().enumerate() {
                            let follows = before[stream] >> index & 1 == 1;
                            prop_assert_eq!(clocks.of(lane).covers(stamp), follows);
                            prop_assert_eq!(clocks.host.covers(stamp), host >> index & 1 == 1);
                        }
                    }
                    4 | 5 => events[event] = (clocks.mark(lane), before[stream]),
                    6 | 7 => {
                        clocks.wait(lane, &events[event].0);
                        before[stream] |= events[event].1;
                    }
                    8 => {
                        let point = clocks.mark(lane);
                        clocks.learn(&point);
                        host |= before[stream];
                    }
                    9 => {
                        clocks.learn(&events[event].0);
                        host |= events[event].1;
                    }
                    10 if stream > 0 => {
                        clocks.close(lane);
                        (blocks[stream], before[stream]) = (event == 0, 0);
                        lanes[stream] = clocks.open(event == 0);
                    }
                    11 if stream == 0 => {
                        clocks.learn(&clocks.mark_all());
                        host = (1 << stamps.len()) - 1;
                    }
                    _ => {}
                }
                if blocks[stream] {
                    blocking |= before[stream];
                }
            }
        }
    }
}
