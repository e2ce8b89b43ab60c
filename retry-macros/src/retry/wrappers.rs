//! What `#[async_trait]` and `#[instrument]` put around a body before this macro sees it.

use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Ident, Local, Pat, Stmt};

use super::options::Options;
use crate::rewrite::RenameSelf;
use crate::syntax::collect_bindings;

/// Leaves in `body` the code that each attempt runs, and returns the statements that must run only once.
pub fn split_wrapper_preamble(body: &mut Block, options: &mut Options) -> Vec<Stmt> {
    let has_span =
        body.stmts.iter().any(|statement| declares_variable(statement, "__tracing_attr_span"));
    let mut preamble = if has_span { split_instrumented(body) } else { split_async_trait(body) };
    if let Some(renamed) = preamble.iter_mut().find_map(find_renamed_self) {
        // The options, and a span's fields, still say `self`.
        options.exprs_mut().for_each(|expr| RenameSelf(&renamed).visit_expr_mut(expr));
        RenameSelf(&renamed).visit_block_mut(body);
    }
    preamble
}

/// ```text
/// { PREAMBLE; let __ret: R = { BODY }; __ret }   becomes   { BODY }, and returns PREAMBLE
/// ```
fn split_async_trait(block: &mut Block) -> Vec<Stmt> {
    if let [.., statement, _] = &mut *block.stmts
        && declares_variable(statement, "__ret")
        && let Some(Expr::Block(body)) = get_scrutinee(statement)
    {
        let body = Block {
            brace_token: body.block.brace_token,
            stmts: std::mem::take(&mut body.block.stmts),
        };
        let mut preamble = std::mem::replace(block, body).stmts;
        preamble.truncate(preamble.len() - 2);
        return preamble;
    }
    Vec::new()
}

fn find_renamed_self(statement: &mut Stmt) -> Option<Ident> {
    let Stmt::Local(local) = statement else { return None };
    collect_bindings(&mut local.pat)
        .pop()
        .map(|binding| binding.name.clone())
        .filter(|name| name == "__self")
}

/// Splits the block that `#[instrument]` wrapped. Each wrapper on the way loses its `move`, which
/// would seem to consume every argument. The inner one is there only with `err` or `ret`.
///
/// ```text
/// let __tracing_attr_span = ..;
/// let __tracing_instrument_future = async move { match async move { BODY }.await { .. } };
/// ```
fn split_instrumented(block: &mut Block) -> Vec<Stmt> {
    let Some(outer) = block.stmts.iter_mut().find_map(unwrap_move_block) else { return Vec::new() };
    // The user's own `let task = async move { .. };` may come first, and must keep its `move`.
    let is_result_reporter = |first: &&mut Stmt| {
        matches!(first, Stmt::Expr(..))
            || declares_variable(first, "__match_scrutinee")
            || declares_variable(first, "x")
    };
    match outer.stmts.first_mut().filter(is_result_reporter).and_then(unwrap_move_block) {
        Some(inner) => split_async_trait(inner),
        None => split_async_trait(outer),
    }
}

fn unwrap_move_block(statement: &mut Stmt) -> Option<&mut Block> {
    let wrapper = match get_scrutinee(statement)? {
        Expr::Await(awaited) => &mut *awaited.base,
        Expr::Call(call) => match &mut *call.func {
            Expr::Paren(paren) => &mut *paren.expr,
            _ => return None,
        },
        other => other,
    };
    match wrapper {
        Expr::Async(future) => future.capture.take().and(Some(&mut future.block)),
        Expr::Closure(closure) => match &mut *closure.body {
            Expr::Block(body) => closure.capture.take().and(Some(&mut body.block)),
            _ => None,
        },
        _ => None,
    }
}

fn declares_variable(statement: &Stmt, name: &str) -> bool {
    let Stmt::Local(Local { pat, .. }) = statement else { return false };
    let pattern = if let Pat::Type(typed) = pat { &*typed.pat } else { pat };
    matches!(pattern, Pat::Ident(binding) if binding.ident == name)
}

/// `EXPR` in `let .. = EXPR;` or `match EXPR { .. }`.
fn get_scrutinee(statement: &mut Stmt) -> Option<&mut Expr> {
    match statement {
        Stmt::Local(local) => Some(&mut local.init.as_mut()?.expr),
        Stmt::Expr(Expr::Match(choice), _) => Some(&mut choice.expr),
        _ => None,
    }
}
