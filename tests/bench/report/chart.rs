//! A bar for each side, in SVG.

use super::Figure;
use crate::support::side::Side;

const WIDTH: usize = 680;
const LEFT: f64 = 150.0;
const LONGEST_BAR: f64 = 420.0;
const TOP: usize = 44;
const ROW: usize = 30;
/// A page's theme need not be the system's, so the chart brings its own background.
const STYLE: &str = "text { font: 14px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600 } \
    .card { fill: #fff; stroke: #d1d9e0 } .peer { fill: #9aa4af } .ours { fill: #0969da } line { stroke: #1f2328 } \
    @media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .card { fill: #0d1117; stroke: #3d444d } \
    .peer { fill: #656c76 } .ours { fill: #4493f8 } line { stroke: #e6edf3 } }";

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

/// The bars start at zero. A line through the end of one spans its samples.
pub fn draw(figures: &[&Figure]) -> String {
    let (title, height) = (escape(&figures[0].name), TOP + ROW * figures.len() + 8);
    let scale = LONGEST_BAR / figures.iter().map(|figure| figure.most).fold(f64::MIN_POSITIVE, f64::max);
    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">"#
        ),
        format!("<title>{title}</title><style>{STYLE}</style>"),
        format!(r#"<rect class="card" x="0.5" y="0.5" width="{}" height="{}" rx="6"/>"#, WIDTH - 1, height - 1),
        format!(r#"<text class="title" x="16" y="27">{title} (less is better)</text>"#),
    ];
    for (row, figure) in figures.iter().enumerate() {
        let (top, class) = (TOP + row * ROW, if figure.side == Side::Trimtab.name() { "ours" } else { "peer" });
        let [bar, least, most] = [figure.value, figure.least, figure.most].map(|value| (value * scale).max(1.5));
        let (middle, baseline) = (top + 10, top + 15);
        svg.push(format!(
            r#"<text x="{}" y="{baseline}" text-anchor="end">{}</text>"#,
            LEFT - 10.0,
            escape(&figure.side)
        ));
        svg.push(format!(r#"<rect class="{class}" x="{LEFT}" y="{top}" width="{bar:.1}" height="20"/>"#));
        svg.push(format!(r#"<line x1="{:.1}" x2="{:.1}" y1="{middle}" y2="{middle}"/>"#, LEFT + least, LEFT + most));
        svg.push(format!(r#"<text x="{:.1}" y="{baseline}">{}</text>"#, LEFT + most + 8.0, escape(&figure.measured())));
    }
    svg.join("\n") + "\n</svg>\n"
}
