//! The parameters of a serialized request, in a canonical order.

use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use retry_core::request::RequestId;
use serde_json::Value;

/// Name-value pairs that are equal for equal inputs. The serialized request is not, because the
/// SDK writes each `HashMap` in its iteration order.
pub(super) struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// Reads the path, query, `x-amz` headers and body. Returns `None` if the body is a stream.
    pub(super) fn parse(request: &HttpRequest) -> Option<Self> {
        let (path, query) = request.uri().split_once('?').unwrap_or((request.uri(), ""));
        let mut pairs = vec![(":path".to_owned(), path.to_owned())];
        pairs.extend(parse_form(query));
        let headers = request.headers().iter();
        let headers =
            headers.filter(|(name, _)| name.starts_with("x-amz") && *name != "x-amzn-trace-id");
        pairs.extend(headers.map(|(name, value)| (name.to_owned(), value.to_owned())));

        let body = request.body().bytes()?;
        let content_type = request.headers().get("content-type").unwrap_or_default();
        if let Ok(Value::Object(fields)) = serde_json::from_slice(body) {
            pairs.extend(fields.into_iter().map(|(name, value)| (name, format_json(value))));
        } else if content_type.starts_with("application/x-www-form-urlencoded") {
            pairs.extend(parse_form(&String::from_utf8_lossy(body)));
        } else {
            pairs.push((":body".to_owned(), body.escape_ascii().to_string()));
        }
        pairs.sort_unstable();
        Some(Self(pairs))
    }

    /// The value of the parameter that has one of `names`, ignoring case.
    pub(super) fn find_value(&self, names: &[&str]) -> Option<&str> {
        Some(&self.0[self.find_index(names)?].1)
    }

    /// As [`find_value`](Self::find_value), and removes the parameter.
    pub(super) fn take_value(&mut self, names: &[&str]) -> Option<String> {
        Some(self.0.remove(self.find_index(names)?).1)
    }

    fn find_index(&self, names: &[&str]) -> Option<usize> {
        let is_listed = |name: &str| names.iter().any(|listed| listed.eq_ignore_ascii_case(name));
        self.0.iter().position(|(name, _)| is_listed(name))
    }

    /// Removes `text` from every value.
    pub(super) fn remove_text(&mut self, text: &str) {
        for (_, value) in &mut self.0 {
            *value = value.replace(text, "");
        }
    }

    pub(super) fn compute_id(&self, service: &str, operation: &str) -> RequestId {
        let parts = self.0.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
        RequestId::new(service, operation, &parts.collect::<Vec<_>>())
    }
}

fn format_json(mut value: Value) -> String {
    // Another crate may have enabled serde_json's `preserve_order`.
    value.sort_all_objects();
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn parse_form(form: &str) -> impl Iterator<Item = (String, String)> {
    let pairs = form.split('&').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (remove_map_indexes(name), value.to_owned()))
}

/// Turns `Tags.entry.2.key` into `Tags.entry.key`, since the index is the iteration order.
fn remove_map_indexes(name: &str) -> String {
    let mut segments: Vec<_> = name.split('.').collect();
    segments.dedup_by(|segment, previous| *previous == "entry" && segment.parse::<u32>().is_ok());
    segments.join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_form_id(form: &str) -> RequestId {
        let mut request = HttpRequest::new(form.into());
        request.headers_mut().insert("content-type", "application/x-www-form-urlencoded");
        Parameters::parse(&request).unwrap().compute_id("service", "operation")
    }

    // No SDK crate that the tests build has both the query protocol and a token.
    #[test]
    fn a_form_ignores_the_order_of_a_map_but_not_of_a_list() {
        assert_eq!(
            compute_form_id("Tags.entry.1.key=a&Tags.entry.2.key=b"),
            compute_form_id("Tags.entry.1.key=b&Tags.entry.2.key=a"),
        );
        assert_ne!(
            compute_form_id("Ids.member.1=a&Ids.member.2=b"),
            compute_form_id("Ids.member.1=b&Ids.member.2=a"),
        );
    }
}
