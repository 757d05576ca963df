//! Runs a limiter beside a plain list of admissions. The fuzz targets use this too.

use std::collections::HashMap;

use ratewindow::{Decision, Limiter, ManualClock, Quota, Receipt, Terms};

const YEAR_2180: u64 = 6_626_966_400_000;

/// The smallest capacity at which both kinds of table have more than one level.
const MAX_KEYS: usize = 9_300;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Check(u8, Terms),
    CheckRefundable(u8, Terms),
    Peek(u8, Terms),
    Reset(u8, Terms),
    /// Refunds one of the receipts in hand.
    Refund(usize),
    MoveClock(i64),
    /// So many new keys arrive, which makes the table grow or overflow.
    Crowd(u16),
}

/// Key, limit and revision.
type Account = (u8, u32, u64);

#[derive(Clone, Copy)]
struct Admission {
    id: usize,
    at: u64,
    cost: u32,
}

pub struct Model {
    quota: Quota,
    window: u64,
    limiter: Limiter,
    clock: ManualClock,
    reading: u64,
    /// The latest time seen. Of a fixed window, only the window that it falls in matters.
    latest: u64,
    admissions: HashMap<Account, Vec<Admission>>,
    receipts: Vec<(Receipt, Account, usize)>,
    resets: usize,
    steps: usize,
    crowd: u64,
}

impl Model {
    pub fn run(quota: Quota, start: u64, steps: impl IntoIterator<Item = Step>) {
        let clock = ManualClock::at_unix_millis(start);
        let builder = Limiter::builder(quota).max_keys(MAX_KEYS).seed([3; 32]);
        let mut model = Self {
            quota,
            window: quota.window().as_millis() as u64,
            limiter: builder.clock(clock.clone()).build().unwrap(),
            clock,
            reading: start,
            latest: 0,
            admissions: HashMap::new(),
            receipts: Vec::new(),
            resets: 0,
            steps: 0,
            crowd: 0,
        };
        model.step(Step::MoveClock(0));
        steps.into_iter().for_each(|step| model.step(step));
    }

    fn step(&mut self, step: Step) {
        self.steps += 1;
        match step {
            Step::Check(key, terms) => self.spend(key, terms, self.limiter.check_with(&key, terms)),
            Step::CheckRefundable(key, terms) => {
                let (decision, receipt) = self.limiter.check_refundable(&key, terms);
                self.spend(key, terms, decision);
                self.receipts.push((receipt, self.account(key, terms), self.steps));
            }
            Step::Peek(key, terms) => self.judge(key, terms, self.limiter.peek(&key, terms), 0),
            // A refund can tell resets apart only up to a number.
            Step::Reset(..) if self.resets == 14 && !self.quota.is_rolling() => {}
            Step::Reset(key, terms) => {
                if self.limiter.reset(&key, terms) {
                    self.admissions.remove(&self.account(key, terms));
                    self.resets += 1;
                } else {
                    assert!(self.limiter.peek(&key, terms).is_overflowed());
                }
            }
            Step::Refund(_) if self.receipts.is_empty() => {}
            Step::Refund(pick) => {
                let (receipt, account, id) = self.receipts.remove(pick % self.receipts.len());
                let list = self.admissions.entry(account).or_default();
                let (before, rolling) = (list.len(), self.quota.is_rolling());
                list.retain(|admission| rolling || admission.id != id);
                assert_eq!(self.limiter.refund(receipt), list.len() < before);
            }
            Step::MoveClock(millis) => self.move_clock(millis),
            Step::Crowd(keys) => {
                for _ in 0..keys {
                    self.crowd += 1;
                    let _ = self.limiter.check(&("crowd", self.crowd));
                }
            }
        }
    }

    fn now(&self) -> u64 {
        self.reading.min(YEAR_2180)
    }

    fn move_clock(&mut self, millis: i64) {
        self.reading = self.reading.saturating_add_signed(millis);
        self.clock.set_unix_millis(self.reading);
        let _shows_it_the_time = self.limiter.peek("nobody", Terms::new());
        let rolling = self.quota.is_rolling();
        let now = if rolling { self.now() } else { self.now() - self.now() % self.window };
        if now + self.window < self.latest || (!rolling && now > self.latest) {
            self.admissions.clear();
            self.latest = now;
        }
        self.latest = self.latest.max(now);
    }

    fn account(&self, key: u8, terms: Terms) -> Account {
        (key, terms.limit_under(self.quota), terms.revision())
    }

    /// The admissions that would count at `time`, if each lasted for `span`.
    fn live(&self, account: Account, time: u64, span: u64) -> impl Iterator<Item = &Admission> {
        let all = self.admissions.get(&account).into_iter().flatten();
        all.filter(move |admission| admission.at + span > time)
    }

    fn counted(&self, account: Account, time: u64, span: u64) -> u64 {
        self.live(account, time, span).map(|admission| u64::from(admission.cost)).sum()
    }

    fn spend(&mut self, key: u8, terms: Terms, decision: Decision) {
        let cost = if decision.is_allowed() { terms.cost() } else { 0 };
        self.judge(key, terms, decision, cost);
        if cost > 0 {
            let admission = Admission { id: self.steps, at: self.latest, cost };
            self.admissions.entry(self.account(key, terms)).or_default().push(admission);
        }
    }

    fn judge(&self, key: u8, terms: Terms, decision: Decision, spent: u32) {
        let account = self.account(key, terms);
        let (limit, cost) = (u64::from(account.1), u64::from(terms.cost()));
        let counted = self.counted(account, self.latest, self.window);
        let left = u64::from(decision.available()) + u64::from(spent);
        let never = cost > limit || limit == 0;

        assert_eq!((decision.limit(), decision.can_never_fit()), (account.1, never));
        assert_eq!(decision.is_allowed(), !never && cost <= left);
        assert_eq!(decision.remaining(), decision.available() * u32::from(decision.is_allowed()));
        assert!(counted + left <= limit, "generous: {counted} counted and {left} left");
        let wait = decision.retry_after().map(|wait| wait.as_millis() as u64);
        assert_eq!(decision.retry_after_secs(), wait.map(|wait| wait.div_ceil(1_000)));
        if let (Some(wait), false) = (wait, never) {
            let then = self.counted(account, self.now() + wait, self.window);
            assert!(then + cost <= limit, "told to retry too early");
        }

        if decision.is_overflowed() {
            assert!(self.crowd > MAX_KEYS as u64, "overflowed with room to spare");
        } else if self.is_exact(account.1) {
            assert_eq!(counted + left, limit);
            let reset = self.reset(account, if never { None } else { Some(cost) });
            assert_eq!(decision.reset_unix_secs(), reset.div_ceil(1_000));
            assert!(wait.is_none_or(|wait| self.now() + wait == reset));
        } else {
            let longest = self.counted(account, self.latest, self.window + self.window / 60);
            assert!(longest + limit / 60 + left >= limit, "held back too much");
        }
    }

    fn is_exact(&self, limit: u32) -> bool {
        !self.quota.is_rolling() || (limit <= self.quota.limit().min(128) && self.window <= 60_000)
    }

    /// The first expiry after which `cost` fits.
    fn reset(&self, account: Account, cost: Option<u64>) -> u64 {
        let live = self.live(account, self.latest, self.window);
        let mut expiries = live.map(|admission| admission.at + self.window);
        let fits = |&time: &u64| {
            cost.is_some_and(|cost| {
                self.counted(account, time, self.window) + cost <= account.1.into()
            })
        };
        expiries.find(fits).unwrap_or(self.latest + self.window)
    }
}
