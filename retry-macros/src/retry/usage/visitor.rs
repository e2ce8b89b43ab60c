//! Walks a body once, tracking scopes and whether each expression is moved or borrowed.

use std::collections::HashSet;
use std::rc::Rc;

use proc_macro2::TokenStream;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, ExprClosure, Item, Macro, Result, Stmt, UnOp};

use super::analyzer::{Analyzer, Environment, Usage};
use super::clones::Position;
use super::operation::Operation;
use super::origin::{Access, Origin};
use super::patterns::{Binding, find_binding};
use crate::syntax::{as_variable, is_projection};

/// Finds which outer variables `body` uses and consumes, without changing it.
pub fn analyze(body: &mut Block) -> Usage {
    let mut analyzer = Analyzer::default();
    analyzer.visit_block(body);
    analyzer.usage
}

/// Inserts probes and field clones into `body`. Returns the probes that go before the loop, and the
/// variables of which a field is cloned.
pub fn rewrite(body: &mut Block, outer: &Environment) -> Result<(TokenStream, HashSet<String>)> {
    let mut analyzer = Analyzer { environment: Some(outer), ..Analyzer::default() };
    analyzer.visit_block(body);
    analyzer.error.map_or(Ok((analyzer.hoisted_probes, analyzer.partly_cloned)), Err)
}

impl Analyzer<'_> {
    /// Visits an expression in a position that moves it.
    pub fn visit_value(&mut self, expr: &mut Expr) -> Option<Origin> {
        let origin = self.visit_moved(expr);
        let inspection = self.probe_mutable_argument(expr, origin.as_ref());
        self.wrap(expr, inspection);
        origin
    }

    /// [`visit_value`](Self::visit_value) for a caller that checks the operation itself.
    pub fn visit_moved(&mut self, expr: &mut Expr) -> Option<Origin> {
        if let Some(name) = as_variable(expr) {
            return self.visit_variable(name, true);
        }
        let origin = self.visit_place(expr);
        if !is_projection(expr) {
            return origin;
        }
        self.clone_moved(expr, Position::Value);
        origin.map(|origin| origin.map(Access::share))
    }

    /// Visits an expression in a position that only borrows it.
    pub fn visit_place(&mut self, expr: &mut Expr) -> Option<Origin> {
        if let Some(name) = as_variable(expr) {
            return self.visit_variable(name, false);
        }
        let (origin, inspections) = match expr {
            Expr::Call(call) => self.visit_call(call),
            Expr::MethodCall(call) => self.visit_method_call(call),
            Expr::Assign(assignment) => (None, self.visit_assignment(assignment)),
            Expr::Macro(call) => (None, Vec::from_iter(self.visit_macro_call(&mut call.mac))),
            Expr::Binary(binary) if is_compound_assignment(binary.op) => {
                (None, Vec::from_iter(self.visit_compound_assignment(binary)))
            }
            _ => (self.visit_operands(expr), Vec::new()),
        };
        self.wrap(expr, inspections);
        origin
    }

    fn visit_operands(&mut self, expr: &mut Expr) -> Option<Origin> {
        match expr {
            Expr::Paren(paren) => self.visit_place(&mut paren.expr),
            Expr::Field(field) => self.visit_place(&mut field.base),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                self.visit_place(&mut unary.expr)
            }
            Expr::Index(index) => {
                self.visit_value(&mut index.index);
                self.visit_place(&mut index.expr)
            }
            Expr::Reference(to) => {
                let borrow =
                    to.mutability.map_or(Access::share as fn(_) -> _, |_| Access::borrow_mutably);
                self.visit_place(&mut to.expr).map(|origin| origin.map(borrow))
            }
            Expr::RawAddr(address) => self.visit_place(&mut address.expr).and(None),
            Expr::Cast(cast) if is_projection(&cast.expr) => {
                self.visit_place(&mut cast.expr).and(None)
            }
            Expr::Try(tried) => self.visit_value(&mut tried.expr),
            Expr::Await(awaited) => self.visit_value(&mut awaited.base),
            Expr::Binary(binary) if borrows_operands(binary.op) => {
                self.visit_place(&mut binary.left);
                self.visit_place(&mut binary.right).and(None)
            }
            Expr::Struct(literal) => {
                for field in &mut literal.fields {
                    self.visit_argument(&mut field.expr, Operation::Pass);
                    if as_variable(&field.expr).is_none() {
                        field.colon_token.get_or_insert_default();
                    }
                }
                self.visit_scrutinee(literal.rest.as_mut()?, Binding::Parts).and(None)
            }
            Expr::Tuple(tuple) => {
                let elements: Rc<[_]> =
                    tuple.elems.iter_mut().map(|item| self.visit_value(item)).collect();
                let whole = find_borrow(elements.iter().cloned())?;
                Some(Origin { elements: Some(elements), ..whole })
            }
            Expr::Array(array) => {
                find_borrow(array.elems.iter_mut().map(|item| self.visit_value(item)))
            }
            Expr::Closure(closure) => {
                self.visit_closure(closure, None);
                None
            }
            _ => self.visit_control_flow(expr),
        }
    }

    fn visit_control_flow(&mut self, expr: &mut Expr) -> Option<Origin> {
        match expr {
            Expr::Block(block) => self.visit_block(&mut block.block),
            Expr::Unsafe(block) => self.in_scope(|this| {
                this.is_unsafe = true;
                this.visit_block(&mut block.block)
            }),
            Expr::Let(test) => {
                let origin = self.visit_scrutinee(&mut test.expr, find_binding([&mut *test.pat]));
                self.bind(&mut test.pat, origin.as_ref(), None);
                None
            }
            Expr::If(branch) => {
                let first = self.in_scope(|this| {
                    this.visit_value(&mut branch.cond);
                    this.visit_block(&mut branch.then_branch)
                });
                let second = branch.else_branch.as_mut().and_then(|(_, it)| self.visit_value(it));
                find_borrow([first, second])
            }
            Expr::Match(choice) => {
                let binding = find_binding(choice.arms.iter_mut().map(|arm| &mut arm.pat));
                let origin = self.visit_scrutinee(&mut choice.expr, binding);
                find_borrow(choice.arms.iter_mut().map(|arm| {
                    self.in_scope(|this| {
                        this.bind(&mut arm.pat, origin.as_ref(), None);
                        this.visit_value(&mut arm.body)
                    })
                }))
            }
            Expr::ForLoop(each) => self.in_scope(|this| {
                let origin = this.visit_iterated(&mut each.expr);
                this.bind(&mut each.pat, origin.as_ref(), None);
                this.visit_block(&mut each.body).and(None)
            }),
            Expr::Async(block) => self.in_scope(|this| {
                this.is_moving |= block.capture.is_some();
                this.visit_block(&mut block.block).and(None)
            }),
            _ => {
                self.in_scope(|this| visit_mut::visit_expr_mut(this, expr));
                None
            }
        }
    }

    fn visit_block(&mut self, block: &mut Block) -> Option<Origin> {
        let depth = self.scope.get_depth();
        let mut origin = None;
        for (index, statement) in block.stmts.iter_mut().enumerate() {
            origin = self.visit_statement(statement, index);
        }
        for (offset, local) in self.scope.truncate(depth).iter().enumerate().rev() {
            if let Some(index) = local.statement_index.filter(|_| local.needs_type_probe)
                && let Some(probe) = self.expand_local_type_probe(&local.name, depth + offset)
            {
                block.stmts.insert(index + 1, probe);
            }
        }
        origin.map(|origin| origin.map(|access| access.leave_scope(depth)))
    }

    fn visit_statement(&mut self, statement: &mut Stmt, index: usize) -> Option<Origin> {
        match statement {
            Stmt::Expr(expr, semicolon) => {
                return self.visit_value(expr).filter(|_| semicolon.is_none());
            }
            Stmt::Local(local) => {
                let origin = local.init.as_mut().and_then(|init| {
                    init.diverge.iter_mut().for_each(|(_, other)| self.visit_expr_mut(other));
                    self.visit_scrutinee(&mut init.expr, find_binding([&mut local.pat]))
                });
                // An attribute may be a `cfg` that removes the variable.
                let index = local.attrs.is_empty().then_some(index);
                self.bind(&mut local.pat, origin.as_ref(), index);
            }
            Stmt::Macro(call) => {
                let inspection = self.visit_macro_call(&mut call.mac)?;
                let mut expr = Expr::Macro(syn::ExprMacro {
                    attrs: call.attrs.clone(),
                    mac: call.mac.clone(),
                });
                self.wrap(&mut expr, Some(inspection));
                *statement = Stmt::Expr(expr, call.semi_token);
            }
            // Other items cannot see the variables.
            Stmt::Item(Item::Macro(definition)) => self.visit_macro_mut(&mut definition.mac),
            Stmt::Item(_) => {}
        }
        None
    }

    pub fn visit_closure(&mut self, closure: &mut ExprClosure, inputs: Option<&Origin>) {
        self.in_scope(|this| {
            this.is_moving |= closure.capture.is_some();
            closure.inputs.iter_mut().for_each(|input| this.bind(input, inputs, None));
            this.visit_value(&mut closure.body);
        });
    }
}

/// The default traversal, for expressions that move all their operands.
impl VisitMut for Analyzer<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.visit_value(expr);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.visit_block(block);
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        self.visit_macro_call(call);
    }
}

/// Visits all `origins`, and returns the first that is certainly a borrow of outer data.
fn find_borrow(origins: impl IntoIterator<Item = Option<Origin>>) -> Option<Origin> {
    let is_borrow = |origin: &Origin| matches!(origin.access, Access::Direct | Access::Guard);
    let first = origins.into_iter().flatten().filter(is_borrow).reduce(|first, _| first)?;
    Some(Origin { elements: None, ..first })
}

/// Whether the operator moves neither side. `&&` also leaves the names of a `let` chain in scope.
fn borrows_operands(operator: BinOp) -> bool {
    use BinOp::{And, Eq, Ge, Gt, Le, Lt, Ne};
    matches!(operator, And(_) | Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_))
}

fn is_compound_assignment(operator: BinOp) -> bool {
    use BinOp::{AddAssign, DivAssign, MulAssign, RemAssign, SubAssign};
    use BinOp::{BitAndAssign, BitOrAssign, BitXorAssign, ShlAssign, ShrAssign};
    matches!(operator, AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_))
        || matches!(operator, BitAndAssign(_) | BitOrAssign(_) | BitXorAssign(_))
        || matches!(operator, ShlAssign(_) | ShrAssign(_))
}
