//! Draws the tails of the latency distributions.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::client::Client;
use crate::run::Record;

/// Each client's colour and line width. The lines underneath are wider, so that they show where
/// lines coincide. tower with a fixed delay is omitted, since it equals seatbelt.
const LINE_STYLES: [(Client, RGBColor, u32); 4] = [
    (Client::Unhedged, RGBColor(190, 190, 190), 7),
    (Client::Seatbelt, RGBColor(230, 159, 0), 5),
    (Client::TowerAdaptive, RGBColor(0, 158, 115), 3),
    (Client::Retry, RGBColor(0, 60, 160), 2),
];
const FONT: &str = "sans-serif";
const MIN_PERCENT: f64 = 0.01;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// Writes one panel for each caption and its records.
pub fn save_chart(panels: &[(&str, &[(Client, Record)])], path: &Path) -> Result<()> {
    let page = SVGBackend::new(path, (820, 360)).into_drawing_area();
    page.fill(&WHITE)?;
    let (header, body) = page.split_vertically(56);
    header.draw(&Text::new("Calls that take longer than a given time, %", (14, 10), (FONT, 20)))?;
    for ((client, colour, width), x) in LINE_STYLES.iter().rev().zip((14..).step_by(150)) {
        header.draw(&PathElement::new([(x, 44), (x + 22, 44)], colour.stroke_width(*width)))?;
        header.draw(&Text::new(client.get_name(), (x + 28, 38), (FONT, 17)))?;
    }
    for (area, (caption, records)) in body.split_evenly((1, panels.len())).iter().zip(panels) {
        draw_panel(area, caption, records)?;
    }
    Ok(page.present()?)
}

fn draw_panel(area: &Area<'_>, caption: &str, records: &[(Client, Record)]) -> Result<()> {
    let mut chart = ChartBuilder::on(area)
        .caption(caption, (FONT, 17))
        .margin(10)
        .x_label_area_size(38)
        .y_label_area_size(40)
        .build_cartesian_2d((5.0..1500.0).log_scale(), (MIN_PERCENT..120.0).log_scale())?;
    let format_label = |value: &f64| ((value * 100.0).round() / 100.0).to_string();
    chart
        .configure_mesh()
        .light_line_style(BLACK.mix(0.03))
        .bold_line_style(BLACK.mix(0.1))
        .x_label_formatter(&format_label)
        .y_label_formatter(&format_label)
        .label_style((FONT, 15))
        .x_desc("milliseconds")
        .draw()?;
    for (client, colour, width) in LINE_STYLES {
        for (_, record) in records.iter().filter(|(other, _)| *other == client) {
            chart.draw_series(LineSeries::new(compute_tail(record), colour.stroke_width(width)))?;
        }
    }
    Ok(())
}

/// The complementary distribution function, as milliseconds and percentages.
#[expect(clippy::cast_precision_loss, reason = "counts are small")]
fn compute_tail(Record { latencies, .. }: &Record) -> Vec<(f64, f64)> {
    let mut points = Vec::new();
    for latency_ms in std::iter::successors(Some(5.0), |latency_ms| Some(latency_ms * 1.02)) {
        let faster_count =
            latencies.partition_point(|latency| latency.as_secs_f64() * 1e3 <= latency_ms);
        let percent = 100.0 * (latencies.len() - faster_count) as f64 / latencies.len() as f64;
        points.push((latency_ms, percent.max(MIN_PERCENT)));
        if percent <= MIN_PERCENT {
            break;
        }
    }
    points
}
