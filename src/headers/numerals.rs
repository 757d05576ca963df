//! Small numbers as static text, which a framework can send without allocating.

const WIDTH: usize = 4;
const COUNT: usize = 10_usize.pow(WIDTH as u32);

/// `000000010002…9999`
static PADDED: &str = match core::str::from_utf8(&padded()) {
    Ok(text) => text,
    Err(_) => unreachable!(),
};

const fn padded() -> [u8; COUNT * WIDTH] {
    let mut digits = [0; COUNT * WIDTH];
    let mut at = 0;
    while at < digits.len() {
        let place = 10_usize.pow((WIDTH - 1 - at % WIDTH) as u32);
        digits[at] = b'0' + (at / WIDTH / place % 10) as u8;
        at += 1;
    }
    digits
}

#[inline]
pub(super) fn get(number: u64) -> Option<&'static str> {
    let number = usize::try_from(number).ok().filter(|&number| number < COUNT)?;
    let zeros = usize::from(number < 10) + usize::from(number < 100) + usize::from(number < 1_000);
    PADDED.get(number * WIDTH + zeros..(number + 1) * WIDTH)
}

#[test]
fn every_numeral_is_right() {
    use alloc::string::ToString;
    for number in 0..10_000_u64 {
        assert_eq!(get(number), Some(&*number.to_string()));
    }
    assert_eq!([get(10_000), get(u64::MAX)], [None; 2]);
}
