//! What the loop is generated from.

use proc_macro2::{Span, TokenStream};
use syn::{Block, Type};

use crate::retry::arguments::Prepared;
use crate::retry::mode::Mode;
use crate::retry::options::Options;

pub struct Loop<'a> {
    pub options: &'a Options,
    pub mode: Mode,
    /// The operation's name, unless an option gives one.
    pub name: TokenStream,
    pub result: Option<Type>,
    pub arguments: Prepared,
    pub body: Block,
}

impl Loop<'_> {
    pub(super) fn private_path(&self) -> TokenStream {
        self.options.krate.private_path(Span::mixed_site())
    }
}
