//! Finds the frames of a fiber that is running, which are among the VM's own.

use jitlab_runtime::{Array, Object, Str};

use crate::call::frame::Frame;
use crate::{TraceOptions, Vm};

impl Frame {
    /// The file and line of this frame, or else of the nearest caller that has them.
    pub fn nearest_location(&self) -> Option<(Str, u32)> {
        // SAFETY: a running or suspended frame's callers are complete.
        std::iter::successors(Some(self), |frame| unsafe { frame.caller.as_ref() }).find_map(Frame::location)
    }
}

impl Vm {
    /// The fiber's innermost frame and its root. Below each root is the call that started or resumed that fiber.
    fn running_frames_of(&self, fiber: &Object) -> Option<(&Frame, &Frame)> {
        let mut innermost = self.frames().next()?;
        for (frame, caller) in self.frames().zip(self.frames().skip(1)).filter(|(frame, _)| frame.is_fiber_root()) {
            if caller.this.as_object().is_some_and(|resumed| resumed.address() == fiber.address()) {
                return Some((innermost, frame));
            }
            innermost = caller;
        }
        None
    }

    pub fn running_frame_of(&self, fiber: &Object) -> Option<&Frame> {
        Some(self.running_frames_of(fiber)?.0)
    }

    pub fn running_trace_of(&mut self, fiber: &Object, options: TraceOptions) -> Array {
        let Some(ends) = self.running_frames_of(fiber) else { return Array::new() };
        let [innermost, root] = [ends.0, ends.1].map(std::ptr::from_ref);
        // SAFETY: both frames are running, and making a trace runs no PHP.
        let [all, outside] = [innermost, root].map(|frame| self.backtrace_from(unsafe { frame.as_ref() }, options));
        all.values().take(all.len() - outside.len()).cloned().collect()
    }
}
