//! Beam's state and timers, from Renoir's `rich_map_custom`, which is how its own tuned Nexmark query gets them.

use std::collections::VecDeque;

use renoir::block::group_by_hash;
use renoir::operator::{Data, DataKey, ExchangeData, Operator, StreamElement, Timestamp};
use renoir::{Replication, Stream};
use rustc_hash::FxHashMap;

/// The operators that give a stream its elements of type `T`.
pub trait Of<T>: Operator<Out = T> + 'static {}
impl<T, Chain: Operator<Out = T> + 'static> Of<T> for Chain {}

/// Stamps elements that come in order, and moves the watermark once in each `interval` of their time.
pub fn in_event_time<T: Data>(
    stream: Stream<impl Of<T>>,
    interval: Timestamp,
    time_of: impl Fn(&T) -> Timestamp + Data,
) -> Stream<impl Of<T>> {
    let mut due = Timestamp::MIN;
    stream.add_timestamps(time_of, move |_, &time| {
        if time < due {
            return None;
        }
        due = time + interval;
        Some(time)
    })
}

/// Brings all the pairs of a key to one replica.
pub fn shuffle<K: DataKey + ExchangeData, V: ExchangeData>(pairs: Stream<impl Of<(K, V)>>) -> Stream<impl Of<(K, V)>> {
    pairs.repartition_by(Replication::Unlimited, |(key, _): &(K, V)| group_by_hash(key))
}

#[derive(Clone)]
pub struct Output<T>(VecDeque<StreamElement<T>>);

impl<T> Output<T> {
    /// For a result whose time no later step needs.
    pub fn emit(&mut self, value: T) {
        self.0.push_back(StreamElement::Item(value));
    }

    pub fn emit_at(&mut self, time: Timestamp, value: T) {
        self.0.push_back(StreamElement::Timestamped(value, time));
    }
}

/// Keeps a state for each key that a replica sees. Like Renoir's window operator, it shows each watermark to every
/// key. `on_watermark` returns whether to keep the state. The end of the input counts as the latest watermark.
pub fn with_state<K: DataKey, V: Data, State: Data + Default, T: Data>(
    pairs: Stream<impl Of<(K, V)>>,
    on_element: impl Fn(&mut State, V, &mut Output<T>) + Data,
    on_watermark: impl Fn(&K, &mut State, Timestamp, &mut Output<T>) -> bool + Data,
) -> Stream<impl Of<T>> {
    let mut states = FxHashMap::<K, State>::default();
    let mut out = Output(VecDeque::new());
    pairs.rich_map_custom(move |mut input| {
        loop {
            if let Some(element) = out.0.pop_front() {
                return element;
            }
            let (watermark, message) = match input.next() {
                StreamElement::Item((key, value)) | StreamElement::Timestamped((key, value), _) => {
                    on_element(states.entry(key).or_default(), value, &mut out);
                    continue;
                }
                StreamElement::Watermark(time) => (time, StreamElement::Watermark(time)),
                StreamElement::FlushAndRestart => (Timestamp::MAX, StreamElement::FlushAndRestart),
                StreamElement::FlushBatch => return StreamElement::FlushBatch,
                StreamElement::Terminate => return StreamElement::Terminate,
            };
            states.retain(|key, state| on_watermark(key, state, watermark, &mut out));
            out.0.push_back(message);
        }
    })
}
