//! Subtracts one set of RBAC rules from another.

use trimtab_core::access::Rule;

/// A rule stands for the product of its lists, and a module chooses their lengths.
const MAX_COMBINATIONS: usize = 4096;

/// What `asked` allows and `granted` does not, as rules. One too large to take apart is given whole.
pub fn rules_beyond(asked: &[Rule], granted: &[Rule]) -> Vec<Rule> {
    let (mut beyond, mut budget): (Vec<Rule>, usize) = (Vec::new(), MAX_COMBINATIONS);
    for rule in asked.iter().filter(|rule| !granted.contains(rule)) {
        let lengths = [rule.api_groups.len(), rule.resources.len(), rule.verbs.len(), rule.resource_names.len().max(1)];
        let Some(left) = budget.checked_sub(lengths.into_iter().fold(1, usize::saturating_mul)) else {
            beyond.push(rule.clone());
            continue;
        };
        budget = left;
        let names: Vec<Option<&String>> =
            if rule.resource_names.is_empty() { vec![None] } else { rule.resource_names.iter().map(Some).collect() };
        for (group, resource) in
            rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(move |it| (group, it)))
        {
            for name in &names {
                let reaches = |other: &&Rule| {
                    other.covers(group, resource)
                        && (other.resource_names.is_empty()
                            || name.is_some_and(|name| other.resource_names.contains(name)))
                };
                let known: Vec<&Rule> = granted.iter().chain(&beyond).filter(reaches).collect();
                let verbs =
                    rule.verbs.iter().map(String::as_str).filter(|verb| !known.iter().any(|it| it.has_verb(verb)));
                let lacking = Rule::new(group, resource, &verbs.collect::<Vec<_>>());
                if !lacking.verbs.is_empty() {
                    beyond.push(Rule { resource_names: name.iter().copied().cloned().collect(), ..lacking });
                }
            }
        }
    }
    beyond
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(verbs: &[&str]) -> Rule {
        Rule::new("", "secrets", verbs)
    }

    #[test]
    fn only_what_no_granted_rule_allows_is_left() {
        let granted = [secrets(&["get"]), Rule::new("*", "*", &["list"])];
        assert_eq!(
            rules_beyond(&[secrets(&["get", "list", "delete"]), secrets(&["delete"])], &granted),
            [secrets(&["delete"])]
        );
        assert_eq!(rules_beyond(&[secrets(&["*"])], &granted), [secrets(&["*"])]);
    }

    #[test]
    fn a_name_is_within_all_names_and_not_the_other_way_round() {
        let (all, one) = ([secrets(&["get"])], [secrets(&["get"]).named("a")]);
        assert_eq!((rules_beyond(&one, &all), rules_beyond(&all, &one)), (Vec::new(), all.to_vec()));
    }

    #[test]
    fn a_huge_rule_is_neither_expanded_nor_hidden() {
        let words: Vec<String> = (0..1000).map(|word| word.to_string()).collect();
        let huge =
            [Rule { api_groups: words.clone(), resources: words.clone(), resource_names: words.clone(), verbs: words }];
        assert_eq!(rules_beyond(&huge, &[secrets(&["get"])]), huge);
    }
}
