//! Beam's windows, which are aligned to the epoch. Renoir's own start at each key's first element.

use renoir::Stream;
use renoir::operator::{Data, DataKey, Timestamp};
use serde::{Deserialize, Serialize};

use crate::keyed::{Of, with_state};

pub const SIZE: Timestamp = 10_000;
pub const PERIOD: Timestamp = 5_000;

/// A key within the window that ends at `end`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Windowed<K> {
    pub key: K,
    pub end: Timestamp,
}

impl<K: Copy> Windowed<K> {
    pub fn fixed(key: K, time: Timestamp, size: Timestamp) -> Self {
        Self { key, end: time / size * size + size }
    }

    /// The two sliding windows that cover this one, which must be one `PERIOD` long.
    pub fn sliding(self) -> [Self; 2] {
        [self, Self { key: self.key, end: self.end + PERIOD }]
    }
}

/// Folds the values of each key and window that a replica sees, and emits the total when the watermark has passed.
pub fn fold_windows<K: DataKey, V: Data, Total: Data + Default>(
    pairs: Stream<impl Of<(Windowed<K>, V)>>,
    fold: impl Fn(&mut Total, V) + Data,
) -> Stream<impl Of<(Windowed<K>, Total)>> {
    with_state(
        pairs,
        move |total, value, _| fold(total, value),
        |window, total, watermark, out| {
            let is_open = watermark < window.end;
            if !is_open {
                out.emit_at(window.end - 1, (window.clone(), std::mem::take(total)));
            }
            is_open
        },
    )
}
