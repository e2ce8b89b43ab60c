//! Which part of a function or a block is retried, and which shapes are refused.

use proc_macro2::{Delimiter, Group, TokenStream};
use quote::quote;

use super::{assert_expands, assert_rejected, has, tokens};
use crate::retry::{attribute, block};

fn function(text: &str) -> TokenStream {
    attribute(tokens("sleep = nap"), tokens(text))
}

/// Whether `word` is inside the loop.
fn is_retried(output: &TokenStream, word: &str) -> bool {
    let text = output.to_string();
    text.find(word).unwrap() > text.find("loop").unwrap()
}

#[test]
fn an_item_that_cannot_be_retried_is_rejected() {
    for (item, message) in [
        ("struct S {}", "goes on a function"),
        ("static F: fn() = (f)", "goes on a function"),
        ("fn f() -> R;", "a method with no body"),
        ("#[other::retry] fn f() -> R { body() }", "already has `#[retry]`"),
        ("const fn f() -> R { body() }", "remove `const`"),
        ("fn f() { body() }", "returns a `Result`"),
        ("fn f() -> u8 { body() }", "returns a `Result`"),
        ("fn f() -> Option<R> { body() }", "returns a `Result`"),
        ("fn f() -> (R, R) { body() }", "returns a `Result`"),
        ("fn f() -> impl Future<Output = R> { body() }", "ends in `async move"),
        ("fn f() -> BoxFuture<R> { async {}.shared() }", "ends in `async move"),
    ] {
        assert_rejected(item, &function(item), message);
    }
}

#[test]
fn a_rejected_function_stays_without_the_attribute() {
    let output = function("#[inline] #[retry] fn f() -> R { body() }");
    assert!(has(&output, "#[inline] fn f() -> R { body() }"), "{output}");
}

#[test]
fn a_body_that_does_not_parse_is_left_to_the_compiler_but_cannot_build() {
    let item = "fn f() -> R { let }";
    assert_expands(item, &function(item), "cannot parse this");
}

#[test]
fn the_result_type_is_found_behind_each_kind_of_future() {
    for (output, tail) in [
        ("impl Future<Output = R> + Send", "async { body() }"),
        ("impl Other<Item = T> + Future<Output = R>", "async { body() }"),
        ("Pin<Box<dyn Future<Output = R>>>", "Box::pin(async { body() })"),
        ("BoxFuture<'_, R>", "async { body() }.boxed()"),
        ("LocalBoxFuture<'_, R>", "async { body() }.boxed_local()"),
    ] {
        let item = format!("fn f() -> {output} {{ before(); {tail} }}");
        let output = function(&item);
        assert_expands(&item, &output, "None::<R>");
        assert!(is_retried(&output, "body") && !is_retried(&output, "before"), "{output}");
    }
    for (output, hint) in [("alias!()", "alias!()"), ("R<impl Sized>", "R<_>")] {
        let item = format!("fn f() -> {output} {{ body() }}");
        assert_expands(&item, &function(&item), &format!("None::<{hint}>"));
    }
}

#[test]
fn what_other_macros_put_around_a_body_runs_once() {
    let traited = "before(); let __ret: R = { body(x) }; __ret";
    let span = "let __tracing_attr_span = span();";
    for wrapped in [
        traited.to_owned(),
        format!("{span} let future = async move {{ {traited} }}; future.await"),
        format!("{span} let f = async move {{ match async move {{ {traited} }}.await {{}} }};"),
        format!("{span} let f = async move {{ let x = async move {{ {traited} }}.await; }};"),
        format!(
            "{span} let f = async move {{ let __match_scrutinee = async move {{ {traited} }}; }};"
        ),
        format!("{span} match (move || {{ {traited} }})() {{}}"),
    ] {
        let output = function(&format!("async fn f() -> R {{ {wrapped} }}"));
        assert!(is_retried(&output, "body") && !is_retried(&output, "before"), "{output}");
        assert!(
            !has(&output, "async move") && !has(&output, "(move || {") && !has(&output, "__ret:"),
            "{output}"
        );
    }
}

#[test]
fn code_that_only_looks_wrapped_is_retried_whole() {
    for body in [
        "before(); let other = { body() }; other",
        "let task = async move { before() }; task.await",
        "let __tracing_attr_span = span(); let f = async move { let task = async move { before() }; };",
    ] {
        let output = function(&format!("async fn f() -> R {{ {body} }}"));
        assert!(is_retried(&output, "before"), "{output}");
        assert_eq!(has(&output, "task = async move"), body.contains("task"), "{output}");
    }
}

#[test]
fn self_is_renamed_only_where_it_is_the_value() {
    for (statement, renamed) in [
        ("self::free(other);", "self::free(other);"),
        ("m!(self, (self.a), self::b);", "m!(__retry_self, (__retry_self.a), self::b);"),
        ("macro_rules! m { () => { self } }", "{ () => { __retry_self } }"),
        ("impl S { fn g(self) { self } }", "fn g(self) { self }"),
    ] {
        let item = format!("fn f(self) -> R {{ {statement} send(self) }}");
        assert_expands(&item, &function(&item), renamed);
    }
}

#[test]
fn an_argument_of_a_declarative_macro_keeps_its_precedence() {
    let argument = |text| Group::new(Delimiter::None, tokens(text));
    let (sum, name) = (argument("1 + 1"), argument("name"));
    let item = quote!(fn f(self) -> R { m!(self, #sum * 3, #name, [1 + 1]); send(self, #sum * 2) });
    let output = attribute(TokenStream::new(), item);
    assert_expands("a sum", &output, "(1 + 1) * 2");
    assert_expands("a sum in a macro", &output, "(1 + 1) * 3, name, [1 + 1]");
}

#[test]
fn an_argument_of_a_declarative_macro_is_checked_like_any_other() {
    let ty = Group::new(Delimiter::None, tokens("u8"));
    let output = attribute(TokenStream::new(), quote!(fn f() -> #ty { body() }));
    assert_rejected("a type", &output, "returns a `Result`");

    let name = Group::new(Delimiter::None, tokens("x"));
    let output = attribute(
        TokenStream::new(),
        quote!(
            fn f(x: X) -> R {
                log!("{}", #name)
            }
        ),
    );
    assert!(!has(&output, "clone_argument"), "{output}");
}

#[test]
fn a_block_takes_options_and_then_one_of_its_forms() {
    for (input, code) in [
        ("{ body() }", "track_blocking_attempt"),
        ("|| body()", "track_blocking_attempt"),
        ("move || -> R { body() },", "None::<R>"),
        ("on(E), keep(x), forever, { x.len() }", "track_blocking_attempt"),
        ("sleep = nap, async move { body() }", "async move {"),
        ("sleep = nap, async move || -> R { body() }", "async move {"),
        ("sleep = nap, async || -> R { body() }", "None::<R>"),
        ("on_retry = log, { body() }", "run(||"),
    ] {
        assert_expands(input, &block(tokens(input)), code);
    }
    assert!(!has(&block(tokens("{ body() }")), "run(||"));
    for input in ["", "max = 2", "call()", "a::b()", "a.b()", "|x| x", "async |x| x"] {
        assert_rejected(input, &block(tokens(input)), "ends with the code to retry");
    }
    assert_rejected("late", &block(tokens("{ body() }, max = 2")), "options go before the code");
}

#[test]
fn the_policy_is_a_constant_only_if_every_limit_is_a_literal() {
    let expand = |options: &str| attribute(tokens(options), tokens("fn f() -> R { body() }"));
    assert!(has(&expand("max = 2, factor = 2, base_ms = 2, jitter = none"), "__build_const"));
    for option in ["policy", "jitter", "max", "factor", "base_ms", "max_delay_ms", "budget_ms"] {
        let output = expand(&format!("{option} = SETTING"));
        let build = if option == "policy" { "__build_unchanged" } else { "__build_lenient" };
        assert_expands(option, &output, build);
        assert_eq!(
            has(&output, ".with_start_time("),
            matches!(option, "policy" | "budget_ms"),
            "{option}"
        );
    }
}

#[test]
fn a_breaker_is_named_at_each_use_only_if_it_is_a_place() {
    for (breaker, is_place) in [("B", true), ("&*self.b", true), ("get().b", false)] {
        let output = attribute(tokens(&format!("breaker = {breaker}")), tokens("fn f() -> R {}"));
        assert_eq!(!has(&output, "let __retry_breaker"), is_place, "{breaker}");
    }
}
