//! The arithmetic of offloads: the Internet checksum and SCTP's CRC.

/// Adds `bytes` to a one's complement sum of big-endian words, and folds it.
#[inline(always)]
pub fn sum(seed: u64, bytes: &[u8]) -> u16 {
    let (words, rest) = bytes.as_chunks::<4>();
    let mut last = [0; 4];
    last.iter_mut().zip(rest).for_each(|(padded, byte)| *padded = *byte);
    let mut total = seed + u64::from(u32::from_be_bytes(last));
    for word in words {
        total += u64::from(u32::from_be_bytes(*word));
    }
    while total > 0xFFFF {
        total = (total & 0xFFFF) + (total >> 16);
    }
    total as u16
}

pub fn crc32c(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0x82F6_3B78);
    !bytes.iter().fold(u32::MAX, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_like_the_example_of_rfc_1071() {
        assert_eq!(sum(0, &[0x00, 0x01, 0xF2, 0x03, 0xF4, 0xF5, 0xF6, 0xF7]), 0xDDF2);
        assert_eq!(sum(1, &[0xFF, 0xFF, 0x01]), 0x0101);
    }

    #[test]
    fn crc32c_has_its_check_value() {
        assert_eq!(crc32c(b"123456789"), 0xE306_9283);
    }
}
