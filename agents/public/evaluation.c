/* Finds the evaluations of a training program: its model's time in eval mode, or else a streak of
 * forward passes without gradients.
 *
 * Forward passes are measured in layers, the operators that nearly every model is made of. A
 * streak must have several times the layers of a whole step. That leaves out whatever each step
 * does without gradients, such as a teacher's pass, and what has no layers, such as clipping. */
#include <string.h>

#include "causes.h"
#include "core.h"

#define STEPS_REMEMBERED 4 /* several optimizers may take turns, after unlike amounts of work */
#define FEWEST_PASSES 3

static bool (*_Atomic grad_is_enabled)(void);
static atomic_bool optimized;
static _Atomic int64_t backward_ns; /* of the latest, which a GPU's backward thread may have run */

static _Thread_local struct {
    uint64_t layers, evaluated_layers;      /* of this step */
    uint64_t step_layers[STEPS_REMEMBERED]; /* apart from evaluations, the latest first */
    uint64_t most_step_layers;
    struct {
        int64_t start_ns, end_ns;
        uint64_t layers;
        struct janus_cause cause; /* once it is long enough */
    } streak;
    struct {
        int64_t start_ns;
        uint64_t events, layers;
    } eval_mode;
} self;

#define IS(word) (length == sizeof word - 1 && !memcmp(name, word, length))

bool is_layer(const char *name, size_t length) {
    static const char compiled[] = "Torch-Compiled Region";
    return IS("aten::linear") || IS("aten::addmm") || IS("aten::convolution") ||
           (length >= sizeof compiled - 1 && !memcmp(name, compiled, sizeof compiled - 1));
}

bool janus_has_trained(void) { return atomic_load(&optimized) || atomic_load(&backward_ns); }

void janus_follow_grad_mode(bool (*is_enabled)(void)) {
    atomic_store(&grad_is_enabled, is_enabled);
}

static bool without_gradients(void) {
    bool (*is_enabled)(void) = atomic_load_explicit(&grad_is_enabled, RELAXED);
    return is_enabled && !is_enabled();
}

static bool no_backward_since(int64_t time_ns) {
    return time_ns > atomic_load_explicit(&backward_ns, RELAXED);
}

/* What stays in eval mode through a backward pass is a frozen part of the training. */
static bool in_eval_mode(void) { return no_backward_since(self.eval_mode.start_ns); }

RARE static struct janus_cause begin_evaluation(void) {
    return janus_begin_cause("evaluation", "evaluation", NULL,
                             in_eval_mode() ? self.eval_mode.start_ns : self.streak.start_ns);
}

RARE static void end_streak(void) {
    /* Activation checkpoints run a forward pass without gradients, and then its backward pass. */
    if (!no_backward_since(self.streak.start_ns))
        janus_end_cause(&self.streak.cause, self.streak.cause.event.start_ns);
    if (self.streak.cause.run) {
        janus_end_cause(&self.streak.cause, self.streak.end_ns);
        self.evaluated_layers += self.streak.layers;
        self.eval_mode.start_ns = 0;
    }
    self.streak.layers = 0;
    locals()->in_streak = false;
}

RARE static void extend_streak(int64_t now_ns) {
    if (!self.streak.layers++)
        self.streak.start_ns = now_ns;
    self.streak.end_ns = now_ns;
    locals()->in_streak = true;
    if (self.streak.layers == FEWEST_PASSES * self.most_step_layers) {
        self.streak.cause = begin_evaluation();
        janus_show_cause(&self.streak.cause);
    }
}

void follow_push(struct janus_operator op, int64_t now_ns, bool in_optimizer) {
    if (!(op.layer || op.backward || op.optimizer))
        return;
    bool evaluates = op.layer && self.most_step_layers && !in_optimizer && without_gradients();
    if (op.backward)
        atomic_store_explicit(&backward_ns, now_ns, RELAXED);
    if (locals()->in_streak && !(evaluates && no_backward_since(self.streak.start_ns)))
        end_streak();
    if (op.layer)
        self.layers++;
    if (evaluates)
        extend_streak(now_ns);
}

RARE static void end_step(void) {
    atomic_store_explicit(&optimized, true, RELAXED);
    if (!self.layers)
        return;
    /* The last step counts whole: what comes in two steps running is a part of the training. */
    self.most_step_layers = self.layers;
    for (int at = STEPS_REMEMBERED - 1; at; at--) {
        self.step_layers[at] = self.step_layers[at - 1];
        if (self.step_layers[at] > self.most_step_layers)
            self.most_step_layers = self.step_layers[at];
    }
    self.step_layers[0] = self.layers - self.evaluated_layers;
    self.layers = self.evaluated_layers = 0;
}

void follow_pop(bool ends_optimizer) {
    if (ends_optimizer) {
        self.eval_mode.start_ns = 0;
        end_step();
    } else if (locals()->in_streak && without_gradients())
        self.streak.end_ns = janus_now();
}

void janus_enter_eval_mode(void) {
    if (!janus_has_trained() || self.streak.cause.run)
        return;
    end_streak();
    self.eval_mode.start_ns = janus_now();
    self.eval_mode.events = janus_own_events();
    self.eval_mode.layers = self.layers;
}

static void end_eval_mode(int64_t end_ns) {
    if (in_eval_mode() && (paused || janus_own_events() > self.eval_mode.events)) {
        if (!self.streak.cause.run) {
            self.streak.cause = begin_evaluation();
            self.streak.start_ns = self.eval_mode.start_ns;
            self.streak.layers = self.layers - self.eval_mode.layers;
        }
        self.streak.end_ns = end_ns;
        end_streak();
    }
    self.eval_mode.start_ns = 0;
}

void janus_leave_eval_mode(void) { end_eval_mode(janus_now()); }

void janus_finish_evaluation(void) {
    if (self.streak.layers)
        end_eval_mode(self.streak.end_ns);
    end_streak();
}
