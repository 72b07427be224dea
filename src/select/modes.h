// What a process has set that steers every choice. All of it is thread safe.
#pragma once

namespace heddle::select {

// What libraries put in Request::batch_invariant. It starts on if $HEDDLE_BATCH_INVARIANT is 1.
bool batch_invariant_mode();
void set_batch_invariant_mode(bool on);

// Goes up whenever a request may get another answer than before: whoever keeps choices drops them.
int epoch();
void advance_epoch();

}  // namespace heddle::select
