//! Draws load and success, over time or against the failure ratio.

use std::error::Error;
use std::ops::Range;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::client::Client;
use crate::record::Record;
use crate::run::{Conditions, run_scenario};
use crate::scenario::Scenario;

/// Each client's colour and line width. The colours suit colour-blind readers, and the lines
/// underneath are wider, so that they show where lines coincide.
const LINE_STYLES: [(Client, RGBColor, u32); 3] = [
    (Client::Backon, RGBColor(230, 159, 0), 5),
    (Client::Tower, RGBColor(150, 150, 150), 3),
    (Client::Default, RGBColor(0, 90, 181), 2),
];
const FONT: &str = "sans-serif";

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type DrawResult = Result<(), Box<dyn Error>>;

struct Point {
    x: f64,
    load: f64,
    success: f64,
}

struct Chart {
    title: String,
    x_label: &'static str,
    x_range: Range<f64>,
    shaded_range: Range<f64>,
    /// In the order of `LINE_STYLES`.
    series: [Vec<Point>; 3],
}

/// Writes the chart of `scenario` over time, if it has one.
pub fn save_time_chart(
    scenario: Scenario,
    rate: u32,
    records: &[(Client, Record)],
    output_directory: &Path,
) -> DrawResult {
    let charts = [
        (Scenario::from_failure_ratio(0.3), "flaky", 2.0),
        (Scenario::OUTAGE, "outage", 1.0),
        (Scenario::SHEDDING, "shedding", 2.0),
        (Scenario::STALL, "stall", 1.0),
    ];
    let Some((_, name, step)) = charts.into_iter().find(|chart| chart.0 == scenario) else {
        return Ok(());
    };
    let compute_points = |record: &Record| {
        let intervals = (0..).map(|index| step * f64::from(index)).map(|start| start..start + step);
        let compute_point = |interval: Range<f64>| Point {
            x: interval.start.midpoint(interval.end) - scenario.onset,
            load: record.count_requests(&interval) / (f64::from(rate) * step),
            success: record.select_calls(&interval).compute_success(),
        };
        let intervals = intervals.take_while(|interval| interval.end <= scenario.get_end());
        intervals.map(compute_point).collect::<Vec<_>>()
    };
    let chart = Chart {
        title: format!("{scenario} (shaded), at {rate} calls a second"),
        x_label: "seconds",
        x_range: -scenario.onset..scenario.get_end() - scenario.onset,
        shaded_range: 0.0..scenario.get_fault_range().end - scenario.onset,
        series: LINE_STYLES.map(|(client, ..)| {
            let records = records.iter().filter(|(other, _)| *other == client);
            records.flat_map(|(_, record)| compute_points(record)).collect()
        }),
    };
    chart.save(&output_directory.join(name).with_extension("svg"))
}

/// Runs each failure ratio in steps of 2.5%, and writes the chart.
pub fn save_ratio_chart(conditions: Conditions, output_directory: &Path) -> DrawResult {
    let measure_point = |client, percent: f64| {
        let scenario = Scenario::from_failure_ratio(percent / 100.0);
        let record = run_scenario(scenario, client, conditions);
        let calls = record.select_calls(&scenario.get_window());
        Point { x: percent, load: calls.compute_load(), success: calls.compute_success() }
    };
    let chart = Chart {
        title: format!("Requests fail at random, at {} calls a second", conditions.rate),
        x_label: "requests that fail, %",
        x_range: 0.0..100.0,
        shaded_range: 0.0..0.0,
        series: LINE_STYLES.map(|(client, ..)| {
            (0..=40).map(|index| measure_point(client, 2.5 * f64::from(index))).collect()
        }),
    };
    chart.save(&output_directory.join("failure-ratio.svg"))
}

impl Chart {
    fn save(&self, path: &Path) -> DrawResult {
        let page = SVGBackend::new(path, (820, 320)).into_drawing_area();
        page.fill(&WHITE)?;
        let (header, body) = page.split_vertically(56);
        self.draw_header(&header)?;
        let (left, right) = body.split_horizontally(410);
        self.draw_panel(&left, "Load on the server (1 = no retries)", 3.6, |point| point.load)?;
        self.draw_panel(&right, "Calls that succeed, %", 105.0, |point| point.success)?;
        Ok(page.present()?)
    }

    fn draw_header(&self, area: &Area<'_>) -> DrawResult {
        area.draw(&Text::new(self.title.as_str(), (14, 10), (FONT, 20)))?;
        for ((client, colour, width), x) in LINE_STYLES.iter().rev().zip([14, 130, 330]) {
            area.draw(&PathElement::new([(x, 44), (x + 22, 44)], colour.stroke_width(*width)))?;
            area.draw(&Text::new(client.get_name(), (x + 28, 38), (FONT, 17)))?;
        }
        Ok(())
    }

    fn draw_panel(
        &self,
        area: &Area<'_>,
        caption: &str,
        max_y: f64,
        get_y: fn(&Point) -> f64,
    ) -> DrawResult {
        let mut chart = ChartBuilder::on(area)
            .caption(caption, (FONT, 17))
            .margin(10)
            .margin_right(16)
            .x_label_area_size(38)
            .y_label_area_size(36)
            .build_cartesian_2d(self.x_range.clone(), 0.0..max_y)?;
        let corners = [(self.shaded_range.start, 0.0), (self.shaded_range.end, max_y)];
        chart.draw_series([Rectangle::new(corners, BLACK.mix(0.07).filled())])?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .x_labels(11)
            .y_labels(6)
            .x_label_formatter(&f64::to_string)
            .y_label_formatter(&f64::to_string)
            .label_style((FONT, 15))
            .x_desc(self.x_label)
            .draw()?;
        for ((_, colour, width), points) in LINE_STYLES.iter().zip(&self.series) {
            let points = points.iter().map(|point| (point.x, get_y(point)));
            let points = points.filter(|(_, y)| !y.is_nan());
            chart.draw_series(LineSeries::new(points, colour.stroke_width(*width)))?;
        }
        Ok(())
    }
}
