//! Bars, each group on a scale of its own.

use crate::figure;

const LINE: usize = 18;

pub fn svg(groups: &[(&str, Vec<(&str, f64)>)]) -> String {
    let (mut body, mut y) = (String::new(), 4);
    for (title, bars) in groups {
        y += LINE + 6;
        body += &format!("<text x='10' y='{y}' font-weight='bold'>{title}</text>\n");
        let longest = bars.iter().map(|(_, time)| *time).fold(0.0, f64::max);
        for (index, (name, time)) in bars.iter().enumerate().filter(|(_, (_, time))| !time.is_nan()) {
            y += LINE;
            let (width, colour) = (420.0 * time / longest, if index == 0 { "#0969da" } else { "#afb8c1" });
            body += &format!(
                "<text x='150' y='{y}' text-anchor='end'>{name}</text><rect x='158' y='{}' width='{width:.0}' height='13' fill='{colour}'/>\
                 <text x='{:.0}' y='{y}'>{} s</text>\n",
                y - 11,
                164.0 + width,
                figure(*time)
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        y + LINE
    )
}
