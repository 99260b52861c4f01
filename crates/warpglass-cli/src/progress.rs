//! Shows on a terminal how far a long kernel has got.

use indicatif::{ProgressBar, ProgressStyle};

use crate::printable;

const TEMPLATE: &str = "warpglass: {bar:20} {human_pos}/{human_len} blocks of {wide_msg}";

/// A line on stderr, which is drawn only if that is a terminal.
#[derive(Default)]
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn show(&mut self, kernel: &str, finished: u64, blocks: u64) {
        if finished >= blocks {
            return self.clear();
        }
        let name = format!("`{}`", printable(kernel));
        let bar = self.0.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
            ProgressBar::new(blocks).with_style(style).with_message(name.clone())
        });
        bar.update(|state| {
            state.set_len(blocks);
            state.set_pos(finished);
        });
        bar.set_message(name);
    }

    pub fn clear(&mut self) {
        self.0.take().inspect(|bar| bar.finish_and_clear());
    }
}
