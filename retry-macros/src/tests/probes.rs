//! Where probes are emitted. What they decide needs types, and is tested in `tests/crates`.

use super::{is_error, tokens};
use crate::retry::attribute;

fn count_probes(options: &str, arguments: &str, body: &str) -> usize {
    let function = format!("fn f({arguments}) -> R {{ {body} }}");
    let output = attribute(tokens(options), tokens(&function));
    let text = output.to_string();
    assert!(!is_error(&output) && !text.contains("cannot parse"), "`{body}` gives {text}");
    text.matches("assert_allowed").count()
}

#[test]
fn no_probe_is_emitted_where_the_syntax_rules_out_data_loss() {
    for (arguments, body) in [
        ("id: u64, url: &str", "fetch(id, url)"),
        ("count: &mut u32", "*count += 1; send(count)"),
        ("name: String, bytes: &[u8], tags: Vec<String>", "send(name, bytes, &tags)"),
        ("client: &Client", "client.fetch().map_err(convert)"),
        ("&self", "self.client.get(self.id).send()?.json().context(\"decode\")"),
        ("buffer: &mut Vec<u8>", "send(buffer.len())"),
        ("buffer: &mut Vec<u8>", "let mut buffer = Vec::new(); buffer.push(1)"),
        ("buffer: &mut Vec<u8>", "stringify!(buffer.pop())"),
    ] {
        assert_eq!(count_probes("", arguments, body), 0, "{body}");
    }
}

#[test]
fn a_repeated_operation_is_probed_once_and_a_kept_variable_never() {
    let body = "self.queue.pop(); self.queue.pop(); self.queue.clear()";
    assert_eq!(count_probes("", "&mut self", body), 1);
    assert_eq!(count_probes("keep(self)", "&mut self", body), 0);
}

#[test]
fn an_operation_is_probed_inside_a_macro() {
    for body in [
        "select! { sent = link.send(self.slot.take()) => sent }",
        "send(json!({ \"items\": self.slot.take() }))",
        "custom!(a b => [self.slot.take()])",
    ] {
        assert_eq!(count_probes("", "&mut self", body), 1, "{body}");
    }
}
