//! Finds the expressions in a macro's input, whose grammar is its own.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::buffer::Cursor;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, ExprLit, Ident, Lit, Macro, Pat, Result, Token, token};

use super::analyzer::Analyzer;
use super::operation::Operation;
use super::probes::{Check, Inspection};
use crate::rewrite::{Ungroup, get_delimiter};
use crate::syntax::{as_variable, is_constant, strip_parentheses};

/// How many starting points are tried among tokens that failed to parse as one expression. Trying
/// them all would take quadratic time.
const MAX_PARSE_FAILURES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Grammar {
    /// As formatting, logging and asserting macros do.
    Borrows,
    /// `vec!`: nothing but expressions, which are moved.
    Elements,
    Moves,
    /// `matches!`: a value, a pattern and a guard.
    Matches,
    /// `select!`: branches of the form `PATTERN = FUTURE => HANDLER`.
    Select,
    /// `write!`: a writer, and then values that are borrowed.
    Write,
    /// A macro with no format string, which may do anything to a variable.
    Unknown,
}

fn find_grammar(name: &str, tokens: &TokenStream) -> Grammar {
    let is_literal = |token| matches!(token, TokenTree::Literal(_));
    match name {
        "vec" | "dbg" => Grammar::Elements,
        "pin" | "join" | "try_join" => Grammar::Moves,
        "matches" => Grammar::Matches,
        "select" | "select_biased" => Grammar::Select,
        "write" | "writeln" => Grammar::Write,
        "json" | "retry_block" | "trace" | "debug" | "info" | "warn" | "error" => Grammar::Borrows,
        _ if name.contains("assert") || tokens.clone().into_iter().any(is_literal) => {
            Grammar::Borrows
        }
        _ => Grammar::Unknown,
    }
}

impl Analyzer<'_> {
    /// Visits the input of `call`, and returns the inspection of the target of a `write!`.
    pub fn visit_macro_call(&mut self, call: &mut Macro) -> Option<Inspection> {
        let name = call.path.segments.last()?.ident.to_string();
        if matches!(name.as_str(), "stringify" | "cfg") && self.environment.is_some() {
            return None;
        }
        let grammar = find_grammar(&name, &call.tokens);
        self.in_scope(|this| this.visit_tokens(&mut call.tokens, grammar))
    }

    /// Replaces `tokens` only if an expression in them is rewritten.
    fn visit_tokens(&mut self, tokens: &mut TokenStream, grammar: Grammar) -> Option<Inspection> {
        let rewrite_count = self.rewrite_count;
        // Tokens left over inside a group are the only error, and the macro itself reports them.
        let scan = |input: ParseStream| self.scan_tokens(input, grammar);
        let (output, inspection) = scan.parse2(tokens.clone()).ok()?;
        if self.rewrite_count > rewrite_count {
            *tokens = output.into_iter().collect();
        }
        inspection
    }

    fn scan_tokens(
        &mut self,
        input: ParseStream,
        mut grammar: Grammar,
    ) -> Result<(Vec<TokenTree>, Option<Inspection>)> {
        let (mut output, mut inspection) = (Vec::new(), None);
        let (mut failure_end, mut failure_count) = (input.cursor(), 0);
        let mut branch_pattern = None;
        while !input.is_empty() {
            if grammar == Grammar::Select && branch_pattern.is_none() {
                branch_pattern = parse_branch_pattern(input, &mut output)?;
            }
            if input.cursor() >= failure_end {
                failure_count = 0;
            }
            let ahead = input.fork();
            let can_parse = failure_count < MAX_PARSE_FAILURES && !ends_in_name_prefix(&output);
            let parsed = can_parse.then(|| parse_expression(&ahead, grammar));
            let Some(Ok(mut expr)) = parsed else {
                if ahead.cursor() > input.cursor() {
                    failure_count += 1;
                    if ahead.cursor() > failure_end {
                        failure_end = ahead.cursor();
                    }
                }
                output.push(self.visit_token(input.parse()?, grammar));
                continue;
            };

            let rewrite_count = self.rewrite_count;
            let is_rewritable = grammar == Grammar::Elements || !may_be_pattern(&expr);
            match grammar {
                Grammar::Moves | Grammar::Select if as_variable(&expr).is_some() => {
                    self.visit_value(&mut expr);
                }
                Grammar::Elements | Grammar::Moves | Grammar::Select => {
                    drop(self.visit_argument(&mut expr, Operation::Pass));
                }
                Grammar::Write => {
                    let origin = self.visit_place(&mut expr);
                    let check = Check::new(origin.as_ref(), Operation::Write, &expr);
                    inspection = self.probe(&mut expr, check);
                    grammar = Grammar::Borrows;
                }
                _ => self.visit_borrowed(&mut expr, grammar),
            }
            if is_rewritable && self.rewrite_count > rewrite_count {
                input.advance_to(&ahead);
                Ungroup.visit_expr_mut(&mut expr);
                output.extend(expr.into_token_stream());
            } else {
                copy_tokens(input, ahead.cursor(), &mut output)?;
            }
            if let Some(mut pattern) = branch_pattern.take() {
                self.bind(&mut pattern, None, None);
            }
            if grammar == Grammar::Matches {
                while !input.is_empty() && !input.peek(Token![if]) {
                    output.push(input.parse()?);
                }
                output.extend(input.parse::<Option<TokenTree>>()?);
            }
        }
        Ok((output, inspection))
    }

    fn visit_token(&mut self, token: TokenTree, grammar: Grammar) -> TokenTree {
        match &token {
            TokenTree::Ident(name) => drop(self.visit_variable(name, false)),
            TokenTree::Group(group) => {
                let (rewrite_count, mut tokens) = (self.rewrite_count, group.stream());
                let grammar = if grammar == Grammar::Write { Grammar::Borrows } else { grammar };
                self.visit_tokens(&mut tokens, grammar);
                if self.rewrite_count > rewrite_count {
                    let mut rewritten = Group::new(get_delimiter(group), tokens);
                    rewritten.set_span(group.span());
                    return rewritten.into();
                }
            }
            _ => {}
        }
        token
    }

    fn visit_borrowed(&mut self, expr: &mut Expr, grammar: Grammar) {
        match expr {
            Expr::Assign(named) => {
                // The left is a name or a pattern, unless the macro holds statements.
                if !matches!(*named.left, Expr::Path(_) | Expr::Call(_) | Expr::Tuple(_)) {
                    self.visit_place(&mut named.left);
                }
                self.visit_borrowed(&mut named.right, grammar);
            }
            Expr::Array(array) => {
                array.elems.iter_mut().for_each(|item| self.visit_borrowed(item, grammar));
            }
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
                self.visit_format_string(&text.value());
            }
            // The option of a nested `retry_block!` takes names, which must stay as they are.
            Expr::Call(call) if as_variable(&call.func).is_some_and(|name| name == "keep") => {
                call.args.iter_mut().for_each(|name| drop(self.visit_place(name)));
            }
            _ => {
                let origin = self.visit_place(expr);
                if grammar == Grammar::Unknown {
                    self.probe_mutable_argument(expr, origin.as_ref());
                }
            }
        }
    }

    /// Records `name` in `"{name}"` and `"{name:?}"`.
    fn visit_format_string(&mut self, text: &str) {
        for placeholder in text.replace("{{", "").split('{').skip(1) {
            let name = placeholder.split(['}', ':']).next().unwrap_or_default();
            let is_word =
                name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            if is_word && name.starts_with(|first: char| !first.is_ascii_digit()) {
                self.usage.formats_self |= name == "self";
                self.visit_variable(&Ident::new(name, Span::call_site()), false);
            }
        }
    }
}

/// Whether the next token is a metavariable or a member, and so does not start an expression.
fn ends_in_name_prefix(tokens: &[TokenTree]) -> bool {
    matches!(tokens.last(), Some(TokenTree::Punct(last)) if matches!(last.as_char(), '$' | '.'))
}

fn parse_expression(input: ParseStream, grammar: Grammar) -> Result<Expr> {
    // A handler that is a block needs no comma before the next branch.
    if grammar == Grammar::Select && input.peek(token::Brace) {
        return input.parse().map(Expr::Block);
    }
    input.parse()
}

/// Whether the macro may take `expr` as a pattern, a name or a keyword such as `biased`.
fn may_be_pattern(expr: &Expr) -> bool {
    find_subpatterns(expr).is_some_and(|parts| parts.into_iter().all(may_be_pattern))
}

/// Returns the operands of `expr`, if a pattern can have its form.
fn find_subpatterns(expr: &Expr) -> Option<Vec<&Expr>> {
    let is_constructor = |function: &Expr| {
        let Expr::Path(function) = function else { return false };
        function.path.segments.last().is_some_and(|last| is_constant(&last.ident))
    };
    Some(match strip_parentheses(expr) {
        Expr::Path(_) | Expr::Lit(_) | Expr::Infer(_) => Vec::new(),
        Expr::Range(range) => range.start.iter().chain(&range.end).map(Box::as_ref).collect(),
        Expr::Reference(to) if to.mutability.is_none() => vec![&to.expr],
        Expr::Binary(or) if matches!(or.op, BinOp::BitOr(_)) => vec![&or.left, &or.right],
        Expr::Tuple(tuple) => tuple.elems.iter().collect(),
        Expr::Array(array) => array.elems.iter().collect(),
        Expr::Call(call) if is_constructor(&call.func) => call.args.iter().collect(),
        Expr::Struct(literal) if literal.rest.is_none() => {
            literal.fields.iter().map(|field| &field.expr).collect()
        }
        _ => return None,
    })
}

/// Parses `PATTERN =` if it starts a branch of a `select!`, and copies its tokens to `output`.
fn parse_branch_pattern(input: ParseStream, output: &mut Vec<TokenTree>) -> Result<Option<Pat>> {
    let is_handler = matches!(output.last(), Some(TokenTree::Punct(last)) if last.as_char() == '>');
    let ahead = input.fork();
    let Ok(pattern) = Pat::parse_single(&ahead) else { return Ok(None) };
    let is_operator = ahead.peek(Token![=>]) || ahead.peek(Token![==]);
    if is_handler || is_operator || ahead.parse::<Token![=]>().is_err() {
        return Ok(None);
    }
    copy_tokens(input, ahead.cursor(), output).map(|()| Some(pattern))
}

fn copy_tokens(input: ParseStream, end: Cursor, output: &mut Vec<TokenTree>) -> Result<()> {
    while input.cursor() < end {
        output.push(input.parse()?);
    }
    Ok(())
}
