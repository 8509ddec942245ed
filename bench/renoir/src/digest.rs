//! The digests of examples/nexmark/digest.h. A run's checksum is the sum of its results' digests.

pub const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's finaliser.
pub fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A text counts by its length and its ends. No text is empty.
pub fn bits(text: impl AsRef<str>) -> i64 {
    let bytes = text.as_ref().as_bytes();
    ((bytes.len() as i64) << 16) + (i64::from(bytes[0]) << 8) + i64::from(bytes[bytes.len() - 1])
}

pub fn digest<const N: usize>(fields: [i64; N]) -> u64 {
    mix(fields.iter().fold(0, |state: u64, &field| state.wrapping_add(field as u64).wrapping_mul(GOLDEN)))
}
