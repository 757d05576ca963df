//! Settings, their errors, and what `Debug` shows.

use std::time::Duration;

use ratewindow::{ConfigError, Limiter, Quota};

use crate::{FIXED, ONE, ROLLING, T0, both};

#[test]
fn a_window_out_of_range_is_named_with_its_range() {
    let (millis, year) = (Duration::from_millis, 366 * 86_400_000);
    let bad =
        [millis(0), millis(99), millis(year + 1), Duration::from_micros(100_500), Duration::MAX];
    for window in bad {
        let message = Quota::new(1, window).unwrap_err().to_string();
        assert!(message.starts_with("window") && message.contains("100 ms to 366 days"));
    }
    for window in [millis(100), millis(year)] {
        assert_eq!(Quota::new(1, window).unwrap().window(), window);
    }
    let named = [Quota::per_second(1), Quota::per_minute(1), Quota::per_hour(1)];
    assert_eq!(named.map(|quota| quota.window().as_secs()), [1, 60, 3_600]);
}

#[test]
fn a_bucket_that_is_made_rolling_loses_its_burst() {
    assert_eq!(FIXED.smooth().with_burst(5).unwrap().rolling(), ROLLING);
}

#[test]
fn a_fixed_window_ends_at_the_next_multiple_of_its_length() {
    let ends = [0, 59_999, 60_000].map(|millis| FIXED.window_end(T0 * 1_000 + millis));
    assert_eq!(ends, [1_750_000_080_000, 1_750_000_080_000, 1_750_000_140_000]);
}

#[test]
fn max_keys_out_of_range_is_named_with_its_range() {
    for quota in both(FIXED) {
        for keys in [0, (1 << 30) + 1, usize::MAX] {
            let error = Limiter::builder(quota).max_keys(keys).build().unwrap_err();
            assert_eq!(error, ConfigError::MaxKeys(keys));
            assert!(error.to_string().starts_with("max_keys must be from 1 to 1073741824"));
        }
        let limiter = Limiter::new(quota);
        assert_eq!((limiter.quota(), limiter.stats().capacity), (quota, 1_048_576));
    }
}

#[test]
fn a_table_of_millions_of_keys_can_be_had() {
    let limiter = Limiter::builder(FIXED).max_keys(4_000_000).build().unwrap();
    assert_eq!((limiter.check("a").remaining(), limiter.stats().capacity), (59, 4_000_000));
}

#[test]
fn debug_shows_no_seed_key_or_fingerprint() {
    let shown = |seed, key| {
        let builder = Limiter::builder(FIXED).seed([seed; 32]);
        let limiter = builder.clone().build().unwrap();
        let (claim, receipt) = (limiter.claim(key, ONE), limiter.check_refundable(key, ONE).1);
        format!("{builder:?} {claim:?} {receipt:?}")
    };
    assert_eq!(shown(1, "secret"), shown(2, "another"));
    for name in ["Builder", "Claim", "Limiter", "Receipt", "limit: 60"] {
        assert!(shown(1, "secret").contains(name));
    }
}
