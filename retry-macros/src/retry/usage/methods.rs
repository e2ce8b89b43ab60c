//! Method names of the standard library, tokio, futures and bytes. A name only selects the probe:
//! a client may have a method of any name.

use syn::{Expr, ExprMethodCall};

use super::operation::Operation;
use super::origin::Access;
use crate::syntax::{is_constant, strip_parentheses};

/// Methods that lose nothing on any collection, file or receiver.
const HARMLESS: &str = "len is_* contains* get first clone to_* as_ref as_str as_slice as_bytes \
    as_deref keys values capacity starts_with ends_with trim* chars join windows \
    metadata sync_* lock* try_lock* unlock flush read_at read_exact_at write_at write_all_at \
    read_dir read_link";
const REMOVE: &str = "pop* remove* swap_remove* shift_remove* drain clear truncate retain* \
    split_off split_to extract_if splice dedup* resize* replace_range set_len";
const APPEND: &str = "push* append extend* put* insert insert_str unsplit";
const READ: &str = "read* next* try_next nth* by_ref fill_buf consume skip_until seek* rewind \
    advance copy_to_* get_u8 get_u1* get_u3* get_u6* get_uint* get_i8 get_i1* get_i3* get_i6* \
    get_int* get_f3* get_f6* try_get_* poll_next* poll_read";
const RECEIVE: &str = "recv* try_recv blocking_recv* poll_recv* try_iter";
/// Methods that take an `Option` or a `Result` by value, and that no iterator has.
const OPTION_ADAPTERS: &str = "unwrap* expect* ok ok_or* err map_err map_or* and or xor transpose \
    context with_context wrap_err* is_some_and is_none_or is_ok_and is_err_and";
/// Methods that take an iterator by value, and in some cases an `Option` or a `Result`.
const ADAPTERS: &str = "map* filter* flat_map flatten and_then or_else zip unzip chain inspect* \
    cloned copied collect try_collect enumerate rev skip skip_while take take_while step_by \
    peekable fuse scan fold reduce for_each sum product count last partition min_by* max_by*";
/// Methods that advance an iterator or a reader, other than [`ADAPTERS`] and [`READ`].
const ITERATE: &str = "find* any all position try_fold try_for_each lines bytes min max into_iter \
    concat chunks split then forward buffered buffer_unordered ready_chunks try_chunks try_concat \
    for_each_concurrent try_for_each_concurrent";
/// Methods whose result points where their receiver does.
const TRANSPARENT: &str = "unwrap* expect ok ok_or* map_err context with_context enumerate rev \
    filter flatten zip or_insert* or_default";

/// Methods that give some of an iterator's items. A client's method of the same name gives a new value.
const SELECTORS: &str = "take take_while skip skip_while step_by peekable next next_back nth last find \
    min_by* max_by*";

/// Whether `method` is in `names`, where a trailing `*` matches any suffix.
fn is_listed(method: &str, names: &str) -> bool {
    names.split(' ').any(|name| match name.strip_suffix('*') {
        Some(prefix) => method.starts_with(prefix),
        None => method == name,
    })
}

/// What a call may do to its receiver.
pub enum Effect {
    None,
    Known(Operation),
    Unknown,
}

pub fn find_effect(call: &ExprMethodCall) -> Effect {
    let method = call.method.to_string();
    Effect::Known(match (method.as_str(), call.args.len()) {
        ("take", 0) | ("take_if", 1) | ("swap", 2) => Operation::Take,
        ("replace", 1) if is_empty_value(&call.args[0]) => Operation::Take,
        ("replace", 1) => Operation::Replace,
        ("clone_from", 1) => Operation::CloneFrom,
        ("next_line", 0) => Operation::ReadInner,
        ("split", 0) => Operation::Remove,
        // A set's `take`. That of an iterator has a number.
        ("take", 1) if matches!(call.args[0], Expr::Reference(_)) => Operation::Remove,
        ("iter" | "try_clone", 0) => Operation::Share,
        // A set's `insert`, the methods of `RwLock`, and a cursor's `position`.
        ("insert", 1) | ("read" | "write" | "position", 0) => return Effect::None,
        (name, _) if is_listed(name, HARMLESS) || is_listed(name, OPTION_ADAPTERS) => {
            return Effect::None;
        }
        (name, _) if is_listed(name, REMOVE) => Operation::Remove,
        (name, _) if is_listed(name, APPEND) => Operation::Append,
        (name, _) if is_listed(name, READ) => Operation::Read,
        (name, _) if is_listed(name, "write* poll_write*") => Operation::Write,
        (name, _) if is_listed(name, RECEIVE) => Operation::Receive,
        (name, _) if is_listed(name, ADAPTERS) || is_listed(name, ITERATE) => Operation::Iterate,
        _ => return Effect::Unknown,
    })
}

/// Returns the access of the call's result, given that of its `receiver`.
pub fn get_result_access(call: &ExprMethodCall, receiver: Access) -> Access {
    let method = call.method.to_string();
    if is_lock_name(&method) && call.args.is_empty() {
        Access::Guard
    } else if is_transparent(call) {
        receiver
    } else if is_sharing(call) {
        receiver.share()
    } else if method.ends_with("_mut") || is_listed(&method, "entry project get_or_insert*") {
        let is_lookup = is_listed(&method, "entry get_mut");
        match receiver {
            Access::Unknown { local: None } if is_lookup && is_temporary(&call.receiver) => {
                Access::Temporary
            }
            _ => receiver.borrow_mutably(),
        }
    } else {
        receiver.call_unknown_method()
    }
}

/// Whether `expr` is the result of a method call, or a field or an element of one.
fn is_temporary(expr: &Expr) -> bool {
    match strip_parentheses(expr) {
        Expr::Field(field) => is_temporary(&field.base),
        Expr::Index(index) => is_temporary(&index.expr),
        other => matches!(other, Expr::MethodCall(_) | Expr::Try(_) | Expr::Await(_)),
    }
}

/// Whether `method` is named like `lock` or `try_write_owned`, and not like `build_write_request`.
fn is_lock_name(method: &str) -> bool {
    method.split('_').any(|word| word == "lock")
        || is_listed(method, "write write_* try_write_* blocking_write_*")
        || ["_write", "_write_guard", "borrow_mut"].iter().any(|suffix| method.ends_with(suffix))
}

/// Whether the call is `unwrap` or the like, whose result type follows from its receiver's.
pub fn is_transparent(call: &ExprMethodCall) -> bool {
    is_listed(&call.method.to_string(), TRANSPARENT)
}

/// Whether the call gives some of the items of `iter_mut()`, which point where its receiver does.
pub fn selects_mutable_items(call: &ExprMethodCall) -> bool {
    is_listed(&call.method.to_string(), SELECTORS) && yields_mutable_items(&call.receiver)
}

/// Whether `expr` is `iter_mut()` or `values_mut()`, with any adapters that preserve its items.
fn yields_mutable_items(expr: &Expr) -> bool {
    let Expr::MethodCall(call) = strip_parentheses(expr) else { return false };
    let method = call.method.to_string();
    is_listed(&method, "iter_mut values_mut")
        || is_listed(&method, "enumerate rev filter flatten take* skip* step_by peekable")
            && yields_mutable_items(&call.receiver)
}

/// Whether the call passes its receiver's items by value to a named function, as `map(f)` does.
pub fn passes_items_to_function(call: &ExprMethodCall) -> bool {
    const NAMES: &str =
        "map map_or* map_while and_then filter_map find_map flat_map for_each try_for_each";
    let Some(Expr::Path(function)) = call.args.last() else { return false };
    is_listed(&call.method.to_string(), NAMES)
        && function.path.segments.last().is_some_and(|last| !is_constant(&last.ident))
}

/// Whether `function` is a path such as `Vec::pop`, which removes data from its argument.
pub fn is_removing_function(function: &Expr) -> bool {
    const TYPES: &str =
        "Vec VecDeque LinkedList BinaryHeap String BytesMut HashMap HashSet BTreeMap BTreeSet";
    let Expr::Path(function) = strip_parentheses(function) else { return false };
    let mut names = function.path.segments.iter().rev().map(|segment| segment.ident.to_string());
    names.next().is_some_and(|name| is_listed(&name, REMOVE))
        && names.next().is_some_and(|name| is_listed(&name, TYPES))
}

/// Whether the result gives the same access to a `File` or a receiver as its handle does.
pub fn is_sharing(call: &ExprMethodCall) -> bool {
    call.method == "clone" || call.method == "as_ref"
}

/// Whether the call takes a receiver of any type by value.
pub fn is_conversion(call: &ExprMethodCall) -> bool {
    is_listed(&call.method.to_string(), "into into_* try_into")
}

/// Whether the call takes a receiver of nearly any type by value, such as a request builder.
pub fn is_usually_consuming(call: &ExprMethodCall) -> bool {
    const NAMES: &str = "unwrap unwrap_or* unwrap_err expect expect_err map map_or* map_err \
        ok_or ok_or_else and_then or_else collect";
    is_listed(&call.method.to_string(), NAMES) || call.method == "send" && call.args.is_empty()
}

/// Whether the call takes an `Option`, a `Result` or an iterator by value.
pub fn is_adapter(call: &ExprMethodCall) -> bool {
    let method = call.method.to_string();
    is_listed(&method, OPTION_ADAPTERS)
        || is_listed(&method, ADAPTERS) && (method != "take" || call.args.len() == 1)
}

/// Whether `expr` is `None`, `vec![]` or a constructor such as `String::new()`.
pub fn is_empty_value(expr: &Expr) -> bool {
    let ends_in = |expr: &Expr, names| {
        let Expr::Path(path) = expr else { return false };
        path.path.segments.last().is_some_and(|last| is_listed(&last.ident.to_string(), names))
    };
    match strip_parentheses(expr) {
        Expr::Call(call) if call.args.is_empty() => ends_in(&call.func, "new default"),
        Expr::Call(call) => ends_in(&call.func, "with_capacity"),
        Expr::Macro(call) => call.mac.path.is_ident("vec") && call.mac.tokens.is_empty(),
        other => ends_in(other, "None"),
    }
}
