//! Keeps the input out of a JSON error's message.

/// The message of `error`, or only its position if the message could quote the input.
pub(crate) fn describe_json_error(error: &serde_json::Error) -> String {
    let message = error.to_string();
    if error.is_data() && !message.starts_with("missing field `") {
        format!("unexpected value at line {} column {}", error.line(), error.column())
    } else {
        message
    }
}
