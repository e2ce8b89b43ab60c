//! Which arguments each attempt gets a clone or a reborrow of.

use proc_macro2::TokenStream;

use super::{assert_expands, assert_rejected, has, is_error, tokens};
use crate::retry::{attribute, block};

fn expand(options: &str, function: &str) -> TokenStream {
    attribute(tokens(&format!("sleep = nap, {options}")), tokens(function))
}

/// Whether each attempt gets a clone of `x`.
fn is_cloned(options: &str, arguments: &str, body: &str) -> bool {
    let output = expand(options, &format!("async fn f({arguments}) -> R {{ {body} }}"));
    assert!(!is_error(&output) && !has(&output, "cannot parse"), "`{body}` gives {output}");
    has(&output, "clone_argument(&mut x)")
}

#[test]
fn an_argument_that_the_body_consumes_is_cloned() {
    for body in [
        "send(x)",
        "send((x))",
        "-x",
        "x + 1",
        "table[x]",
        "client.send(x).await",
        "send(x).await",
        "x.into_inner()",
        "x.into()",
        "x.unwrap()",
        "x.unwrap_or_default()",
        "x.ok_or_else(f)",
        "x.map_err(f)",
        "x.collect()",
        "x.send()",
        "let y = x;",
        "let Some(y) = z else { return send(x) };",
        "if let Some(y) = x {}",
        "if let Some(x) = y {} else { send(x) }",
        "match x { Some(y) => () }",
        "match y { Some(y) if check(x) => () }",
        "{ let x = 1; } send(x)",
        "spawn(move || x.len())",
        "spawn(move || || x.len())",
        "spawn(move || move || x.len())",
        "spawn(async move { x.len() })",
        "spawn(async move { async move { x.len() } })",
        "spawn(move || println!(\"{x:?}\"))",
        "spawn(move || m!(=> (a; let x)))",
        "spawn(move || m!(x.field = 1))",
        "spawn(move || m!(x.. ..))",
        "spawn(move || m!(x::))",
        "vec![x]",
        "m!(name = send(x))",
        "matches!(y, Some(y) if check(x))",
        "macro_rules! m { () => { send(x) } }",
    ] {
        assert!(is_cloned("", "x: X", body), "{body}");
        assert!(!is_cloned("keep(x)", "x: X", body), "{body}");
    }
}

#[test]
fn an_argument_that_the_body_borrows_or_shadows_is_not_cloned() {
    for body in [
        "send(&x)",
        "send(&raw const x)",
        "send(x.field)",
        "send(*x)",
        "send(x[0])",
        "x == y",
        "x()",
        "send(<T>::x)",
        "send(<T as Trait>::x)",
        "x.len()",
        "x.mapping()",
        "x.send(item)",
        "x.field.unwrap()",
        "x.field.into_inner()",
        "for item in x.items {}",
        "let Some(ref y) = x else { return };",
        "match x { None | Some(ref y) => () }",
        "|| x.len()",
        "async { x.len() }",
        "spawn(move || ()); x.len()",
        "println!(\"{}\", x)",
        "m!(name = x)",
        "m!([x])",
        "spawn(move || m!(x = 1))",
        "spawn(move || println!(\"{{x}} {0} {x y} {}\"))",
        "matches!(y, Some(x))",
        "fn helper(x: X) { send(x) }",
        "let x = 1; send(x)",
        "let y @ Some(x) = z; send(x)",
        "let &(x) = y; send(x)",
        "let x: X = y; send(x)",
        "let (A(x) | B(x)) = y; send(x)",
        "let [S { x }, (_,)] = y; send(x)",
        "let (x,) = y; send(x)",
        "if let Some(x) = y && ready { send(x) }",
        "while let Some(x) = next() { send(x) }",
        "match y { Some(x) if ready => send(x) }",
        "for x in y { send(x) }",
        "|x| send(x)",
    ] {
        assert!(!is_cloned("", "x: X", body), "{body}");
    }
}

#[test]
fn a_mut_argument_is_cloned_if_the_body_names_it() {
    for (body, expected) in [
        ("x.push(1)", true),
        ("m!(Some(x) = y)", true),
        ("let x = 1; (..x)", true),
        ("y.x + y::x", false),
    ] {
        assert_eq!(is_cloned("", "mut x: X", body), expected, "{body}");
    }
    assert!(!is_cloned("keep(x)", "mut x: X", "x.push(1)"));
    assert!(is_cloned("keep(y)", "mut x: X, y: Y", "x.push(1)"));
}

#[test]
fn each_kind_of_argument_is_rebound_according_to_its_type() {
    for (arguments, body, preamble) in [
        ("mut x: u8", "x += 1", "let mut x = x;"),
        ("mut x: &X", "x = y", "let mut x = x;"),
        ("&(mut x): &X", "x += 1", "let mut x = x;"),
        ("mut x: (&X)", "x = y", "let mut x = x;"),
        ("x: &mut X", "send(x)", "let x = &mut *x;"),
        ("mut x: &mut X", "x = x.next()", "let mut x = &mut *x;"),
        ("x: &mut X", "x.len()", "let _ = &mut *x;"),
        ("x: Pin<&mut X>", "x.len()", "Pin::as_mut(&mut x);"),
        ("x: Pin<Box<X>>", "send(x)", "clone_argument(&mut x);"),
        ("x: Option<&mut X>", "send(x)", "clone_argument(&mut x);"),
        ("(ref mut x, _): X", "send(x)", "let x = &mut *x;"),
        ("#[cfg(a)] x: X", "send(x)", "#[cfg(a)] let x ="),
        ("&mut self", "send(self)", "let __retry_self = &mut *self;"),
        ("&mut self", "send(self); println!(\"{x}\")", "let __retry_self = &mut *self;"),
        ("&mut self", "send(self); println!(\"{self}{self}\")", "let _ = &mut *self;"),
        ("&mut self, x: &mut X", "send(x); println!(\"{self}\")", "let x = &mut *x;"),
        ("self: &mut Self", "self.len()", "let _ = &mut *self;"),
        ("self", "self.into()", "clone_argument(&mut self);"),
    ] {
        let function = format!("async fn f({arguments}) -> R {{ {body} }}");
        assert_expands(&function, &expand("", &function), preamble);
    }
}

#[test]
fn an_argument_that_needs_no_rebinding_is_unchanged() {
    for (options, function) in [
        ("", "async fn f(x: &X, y: u8) -> R { send(x, y) }"),
        ("", "async fn f(x: X) -> R { x.len() }"),
        ("", "async fn f(x: &mut X) -> R { body() }"),
        ("", "async fn f(self) -> R { self.map() }"),
        ("", "fn f(x: &mut X) -> R { x.len() }"),
        ("keep(x)", "async fn f(mut x: u8) -> R { x += 1 }"),
    ] {
        let output = expand(options, function);
        assert!(!is_error(&output), "{output}");
        for preamble in ["let x", "let mut x", "let y", "let _ =", "__retry_self"] {
            assert!(!has(&output, preamble), "`{function}` gives {output}");
        }
    }
}

#[test]
fn a_variable_declared_before_the_future_is_rebound_like_an_argument() {
    for (before, preamble) in [
        ("let x = make();", "clone_argument(&mut x);"),
        ("let x: &mut X = make();", "let x = &mut *x;"),
        ("let x = &mut self.x;", "let x = &mut *x;"),
        ("let x = out;", "let x = &mut *x;"),
        ("let x = &mut self.x; let y = make();", "let x = &mut *x;"),
    ] {
        let function =
            format!("fn f(&mut self, a: A, out: &mut X) -> F {{ {before} async {{ send(x) }} }}");
        assert_expands(&function, &expand("", &function), preamble);
    }
    let shadowed = expand("", "fn f(x: X) -> F { let x = &y; async { send(x) } }");
    assert!(!has(&shadowed, "clone_argument"), "{shadowed}");
}

#[test]
fn the_cancel_future_is_made_for_each_wait_only_if_an_attempt_needs_its_variable() {
    for (arguments, options, body, is_recreated) in [
        ("x: &X", "", "x.len()", false),
        ("x: &mut X", "", "body()", false),
        ("x: &mut X", "", "x.len()", true),
        ("x: &mut X", "on_retry = || x.log()", "body()", true),
        ("mut x: X", "keep(x)", "x.push(1)", true),
        ("x: X", "", "send(x)", true),
    ] {
        let function = format!("async fn f({arguments}) -> R {{ {body} }}");
        let output = expand(&format!("cancel = x.stopped(), {options}"), &function).to_string();
        assert_eq!(output.find("stopped") > output.find("loop"), is_recreated, "{function}");
    }
}

#[test]
fn names_in_options_must_fit_the_arguments() {
    for (options, function, message) in [
        ("attempt = x", "fn f(x: X) -> R { body() }", "would shadow an argument"),
        ("keep(bufer)", "fn f(buffer: X) -> R { body() }", "did you mean `buffer`?"),
        ("keep(y)", "fn f() -> R { y.len() }", "the body does not use `y`"),
        ("keep(Y)", "fn f() -> R { body() }", "the body does not use `Y`"),
        ("", "fn f(mut __self: S) -> R { body() }", "mutations of `mut self` persist"),
        ("", "fn f(mut self) -> R { body() }", "mutations of `mut self` persist"),
    ] {
        assert_rejected(function, &expand(options, function), message);
    }
    assert!(!is_error(&expand("keep(self)", "fn f(mut self) -> R { body() }")));
    assert!(!is_error(&expand("", "fn f(mut self: &Self) -> R { body() }")));
    assert!(!is_error(&block(tokens("keep(y), { y.drain(..) }"))));
    assert_expands("a block", &block(tokens("{ y.take() }")), "outside the `retry_block!`");
}
