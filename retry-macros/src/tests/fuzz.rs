//! Random tokens never make a macro panic. `FUZZ_ROUNDS` and `FUZZ_SEED` set how many, and which.

use std::panic::catch_unwind;

use proc_macro2::TokenStream;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{is_error, tokens};
use crate::{derive, retry};

const KEYS: &str = "max base_ms factor max_delay_ms jitter budget_ms forever idempotent policy when \
    on when_ok keep attempt on_retry on_give_up timeout_ms cancel throttle breaker name sleep crate";
const DERIVE_KEYS: &str = "rate_limited uncertain when after transparent with explicit crate";
const WORDS: &str = r#"0 1 3 500 -1 2.5 1e999 1e-999 0x10 200ms 9s 99999999999999999999999 "3" "" "a::b"
    "{a}{}{{{0:?}{_}{é}" b'x' c"x" 'a true self Self __self __ret a b _0 _ r#type é none off full |a|a ||a
    a.take() self.0.drain(..) a.await a::b Vec<u8> async move mut ref let if match fn impl return
    = == => -> , ; : :: . .. ! ? & | # $ < > * - @"#;
const STATEMENTS: [&str; 12] = [
    "let $ = $;",
    "m!($);",
    "matches!($);",
    "$;",
    "mem::take($);",
    "a.map(|$| $);",
    "self.f($).await;",
    "async move { $ }",
    "Box::pin(async { $ })",
    "let __ret: R = { $ }; __ret",
    "let __tracing_attr_span = $; let x = async move { $ }.await;",
    "Ok($)",
];
const INPUTS: [&str; 8] = [
    "",
    "&mut self",
    "mut self",
    "self: Pin<&mut Self>",
    "mut a: A, b: &mut B",
    "(a, ref mut b): T",
    "$: $",
    "$",
];
const OUTPUTS: [&str; 5] =
    ["-> R", "-> Result<impl T, E>", "-> impl Future<Output = R>", "-> $", ""];

struct TokenFuzzer(SmallRng);

impl TokenFuzzer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.0).unwrap()
    }

    fn pick_word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    fn repeat_randomly(
        &mut self,
        max_count: usize,
        mut one: impl FnMut(&mut Self) -> String,
    ) -> String {
        (0..self.0.random_range(0..=max_count)).map(|_| one(self) + " ").collect()
    }

    /// Mostly one word, so that much of the input gets past the parser.
    fn generate_tokens(&mut self) -> String {
        match self.0.random_range(0..10) {
            0 => self.repeat_randomly(4, Self::generate_tokens),
            1 => {
                let shape = self.pick(&["($)", "[$]", "{$}", "$ $"]);
                self.fill(shape)
            }
            _ => self.pick_word(WORDS).to_owned(),
        }
    }

    /// `template` with random tokens for each `$`.
    fn fill(&mut self, template: &str) -> String {
        let mut parts = template.split('$');
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| format!("{text} {} {part}", self.generate_tokens()))
    }

    fn fill_any(&mut self, templates: &[&str]) -> String {
        let template = self.pick(templates);
        self.fill(template)
    }

    fn generate_options(&mut self, keys: &'static str) -> String {
        self.repeat_randomly(3, |fuzzer| {
            fuzzer.pick_word(keys).to_owned()
                + &fuzzer.fill_any(&[" = $,", " = $,", "($),", ",", "$"])
        })
    }

    fn generate_annotation(&mut self) -> String {
        let marker = self.fill_any(&[
            "",
            "",
            "#[transient]",
            "#[permanent]",
            "#[transient(%)]",
            "#[transient(%)]",
        ]);
        marker.replace('%', &self.generate_options(DERIVE_KEYS))
    }

    /// The input of each macro: options, a function, a block and a type.
    fn generate_inputs(&mut self) -> [String; 4] {
        let options = self.generate_options(KEYS);
        let body = self.repeat_randomly(2, |fuzzer| fuzzer.fill_any(&STATEMENTS));
        let asyncness = self.pick(&["async", ""]);
        let function = format!(
            "{asyncness} fn f({}) {} {{ {body} }}",
            self.fill_any(&INPUTS),
            self.fill_any(&OUTPUTS)
        );
        let block = format!("{options} {asyncness} {{ {body} }}");
        let [outer, variant, field] = [(); 3].map(|()| self.generate_annotation());
        let item = if self.0.random() {
            format!("{outer} enum E<T> {{ {variant} A({field} T), B {{ a: u8 }} }}")
        } else {
            format!("{outer} struct E {{ {field} a: A, b: B }}")
        };
        [options, function, block, item]
    }
}

fn read_env_integer(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.trim().parse().expect("an integer"))
}

#[test]
fn no_input_makes_a_macro_panic() {
    let rounds = read_env_integer("FUZZ_ROUNDS", 2000);
    let mut fuzzer = TokenFuzzer(SmallRng::seed_from_u64(read_env_integer("FUZZ_SEED", 0)));
    let mut accepted = [0; 5];
    for _ in 0..rounds {
        let inputs = fuzzer.generate_inputs();
        let outcomes = catch_unwind(|| {
            let [options, function, block, item] = inputs.each_ref().map(|text| tokens(text));
            let bare =
                if cfg!(feature = "tokio") { TokenStream::new() } else { tokens("sleep = s") };
            [
                retry::attribute(options.clone(), function.clone()),
                retry::attribute(bare, function),
                retry::block(block),
                retry::policy(options),
                derive::transient(item),
            ]
            .map(|output| !is_error(&output) && !output.to_string().contains("cannot parse"))
        });
        let outcomes = outcomes.unwrap_or_else(|_| panic!("{inputs:#?}"));
        accepted.iter_mut().zip(outcomes).for_each(|(count, is_ok)| *count += u64::from(is_ok));
    }
    println!("of {rounds} rounds, accepted by each entry point: {accepted:?}");
    assert!(
        accepted.iter().all(|&count| count >= rounds / 100),
        "too little reached the expansion"
    );
}
