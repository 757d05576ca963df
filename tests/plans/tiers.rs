use std::collections::BTreeMap;

use ratewindow::{Plan, Quota, Tiers};

use crate::budget::{ONE, left, now, start};

fn plans(texts: &[(&str, &str)]) -> BTreeMap<String, Plan> {
    texts.iter().map(|&(name, plan)| (name.into(), plan.parse().unwrap())).collect()
}

fn loaded() -> Tiers {
    let tiers = Tiers::new(start("3/min").0, ["pro"]);
    tiers.load(plans(&[("pro", "9/h, 100/month"), ("trial", "10/month")])).unwrap();
    assert!(now(tiers.get("pro").check("a", ONE.with_cost(4))).is_allowed());
    tiers
}

#[test]
fn a_load_replaces_every_clone_s_plans_and_keeps_the_counts() {
    let tiers = loaded();
    assert_eq!(left(&tiers.get("trial"), "a"), [6]);
    tiers.clone().load(plans(&[("pro", "9/h, 200/month"), ("new", "9/h")])).unwrap();
    assert_eq!(left(&tiers.get("pro"), "a"), [5, 196]);
    assert_eq!(left(&tiers.get("new"), "a"), [5]);
    assert_eq!(left(&tiers.get("trial"), "a"), [3], "a tier without a plan has the default");
}

#[test]
fn a_load_with_a_mistake_names_the_tier_and_changes_nothing() {
    let tiers = loaded();
    let misspelt = plans(&[("por", "1/s"), ("trial", "1/s")]);
    let mut uncountable = plans(&[("pro", "1/s")]);
    uncountable.insert("trial".into(), Quota::per_month(1).rolling().into());
    for (plans, start) in
        [(misspelt, r#""pro": this tier"#), (uncountable, r#""trial": a calendar"#)]
    {
        let error = tiers.load(plans).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
        assert_eq!(
            ["pro", "trial"].map(|name| left(&tiers.get(name), "a")),
            [vec![5, 96], vec![6]]
        );
    }
}
