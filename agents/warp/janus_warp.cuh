/* Named sections inside CUDA kernels, which janusmon shows for each SM and warp.
 * For nvcc and NVRTC, C++11 and later. There is nothing to link.
 *
 *   __global__ void kernel(...) {
 *       JANUS_SECTION("tile");                          // until the end of the scope
 *       janus::warp::Section load("producer", "load");  // a handle, here in a group
 *       load.start(); ... load.end();
 *   }
 *   janus::warp::attach();                              // on the host, once for each device
 *
 * Define JANUS_WARP_DISABLE to compile all of it to nothing.
 * Only those four names, and Section's start and end, are public. */
#ifndef JANUS_WARP_CUH
#define JANUS_WARP_CUH

/* Version 1 of what a kernel shares with janusmon. Programs are built with it, so it never changes:
 * another layout gets other names, and janusmon goes on serving this one. */

typedef unsigned long long janus_warp_word;

/* One for each SM, in device memory, where atomics are cheap. All zero at first. */
struct janus_warp_counters_v1 {
    janus_warp_word taken;   /* sections admitted, and those that are asking now */
    janus_warp_word written; /* the next record's place in the ring */
    janus_warp_word grant;   /* when `allowed` was last read << 32 | its low half */
    janus_warp_word skips;   /* sections left out << 16 | how many of them are still open */
    janus_warp_word cut;     /* ~launch of the last one left out */
    janus_warp_word scratch;
    janus_warp_word padding[10];
};

/* One for each SM, in host memory. After the last comes a word for each launch number modulo
 * JANUS_WARP_CUTS_V1, which is ~launch once a section of that launch has been left out. */
struct janus_warp_mailbox_v1 {
    janus_warp_word allowed; /* how many records the SM may have written, in all; set by the host */
    janus_warp_word padding[7];
    janus_warp_word skipped[8]; /* the largest is the count: two stores may land out of order */
};

#define JANUS_WARP_CUTS_V1 4096

/* In host memory, zeroed by the host before each use. Words are stored inverted, so a record is
 * whole once none is zero, in whatever order they land, and no fence is needed.
 *   0    start, on the global timer
 *   1    duration << 16 | SM << 5 | warp
 *   2    cycles << 16 | bits 32 to 47 of the launch number
 *   3    its low half << 32 | block
 *   4-7  the name, then a zero byte and the group if it has one */
struct janus_warp_record_v1 {
    janus_warp_word words[8];
};

/* All zero until a monitor is attached. */
struct janus_warp_control_v1 {
    struct janus_warp_counters_v1 *counters;
    struct janus_warp_mailbox_v1 *mailboxes;
    struct janus_warp_record_v1 *records;
    unsigned rings;    /* SM ids may have gaps, so two SMs may share a ring */
    unsigned capacity; /* records in each ring; a power of two */
};

#ifdef __cplusplus

#if defined(__CUDACC__) && !defined(JANUS_WARP_DISABLE)

/* One for each module. With -rdc, the files of a module must not each define the same symbol. */
#if defined(__CUDACC_RDC__) && defined(__CUDACC_RTC__) && __cplusplus >= 201703L
inline
#elif defined(__CUDACC_RDC__) && !defined(__CUDACC_RTC__)
static
#endif
    __constant__ __align__(32) janus_warp_control_v1 janus_warp_v1;

#define JANUS_WARP_DEVICE_ __device__ __forceinline__

namespace janus {
namespace warp {
namespace detail {

typedef janus_warp_word Word;

/* All that is particular to the GPU. Tests supply their own, to run the rest on CPU threads. */
#ifndef JANUS_WARP_OWN_MACHINE_
#define JANUS_WARP_REGISTER_(Type, function, move, constraint)                                     \
    JANUS_WARP_DEVICE_ Type function() {                                                           \
        Type value;                                                                                \
        asm volatile(move : constraint(value) : : "memory");                                       \
        return value;                                                                              \
    }
JANUS_WARP_REGISTER_(unsigned, lane_id, "mov.u32 %0, %%laneid;", "=r")
JANUS_WARP_REGISTER_(unsigned, sm_id, "mov.u32 %0, %%smid;", "=r")
JANUS_WARP_REGISTER_(Word, launch_id, "mov.u64 %0, %%gridid;", "=l")
JANUS_WARP_REGISTER_(Word, now_ns, "mov.u64 %0, %%globaltimer;", "=l")
JANUS_WARP_REGISTER_(Word, now_cycles, "mov.u64 %0, %%clock64;", "=l")
#undef JANUS_WARP_REGISTER_

JANUS_WARP_DEVICE_ Word fetch_add(Word *place, Word amount) {
    Word old;
    asm volatile("atom.global.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(place), "l"(amount));
    return old;
}

/* PTX gives volatile accesses the meaning of relaxed atomics at system scope, word by word. */
JANUS_WARP_DEVICE_ Word load(const Word *place) {
    Word value;
    asm volatile("ld.volatile.global.u64 %0, [%1];" : "=l"(value) : "l"(place));
    return value;
}

JANUS_WARP_DEVICE_ void store(Word *place, Word value) {
    asm volatile("st.volatile.global.u64 [%0], %1;" : : "l"(place), "l"(value));
}

JANUS_WARP_DEVICE_ void store(Word *place, Word first, Word second) {
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};"
                 :
                 : "l"(place), "l"(first), "l"(second));
}
#endif

JANUS_WARP_DEVICE_ void report_skips(unsigned ring, Word count) {
    store(&janus_warp_v1.mailboxes[ring].skipped[count % 8], count);
}

/* Whether a section that starts now will have room in the ring. Deciding at the start keeps outer
 * sections, which end last. The host is asked only when room is short, about once a millisecond. */
JANUS_WARP_DEVICE_ bool admit(unsigned ring) {
    janus_warp_counters_v1 *counters = janus_warp_v1.counters + ring;
    unsigned ticket = (unsigned)fetch_add(&counters->taken, 1);
    Word grant = load(&counters->grant);
    if ((int)((unsigned)grant - ticket) <= (int)(janus_warp_v1.capacity / 2)) {
        Word moment = (now_ns() >> 20 << 32) | 1ull << 63;
        if ((grant ^ moment) >> 32) {
            grant = moment | (unsigned)load(&janus_warp_v1.mailboxes[ring].allowed);
            store(&counters->grant, grant);
            report_skips(ring, load(&counters->skips) >> 16);
        }
    }
    return (int)((unsigned)grant - ticket) > 0;
}

JANUS_WARP_DEVICE_ void begin_skip(unsigned ring) {
    janus_warp_counters_v1 *counters = janus_warp_v1.counters + ring;
    fetch_add(&counters->taken, ~0ull);
    fetch_add(&counters->skips, 1 << 16 | 1);
    Word launch = launch_id();
    if (load(&counters->cut) != ~launch) {
        Word *cuts = &janus_warp_v1.mailboxes[janus_warp_v1.rings].allowed;
        store(&counters->cut, ~launch);
        store(cuts + launch % JANUS_WARP_CUTS_V1, ~launch);
    }
}

/* The last to close reports the count, so it reaches the host without a write for each. */
JANUS_WARP_DEVICE_ void end_skip(unsigned ring) {
    Word skips = fetch_add(&janus_warp_v1.counters[ring].skips, ~0ull);
    if ((skips & 0xFFFF) == 1)
        report_skips(ring, skips >> 16);
}

/* A warp may run on past a barrier until its next memory access (BAR.SYNC.DEFER_BLOCKING), and
 * would read the clocks before it had waited. A store makes it wait, and has no result to await. */
JANUS_WARP_DEVICE_ void settle(unsigned ring) { store(&janus_warp_v1.counters[ring].scratch, 0); }

/* The warp comes from the thread's index: %warpid names a slot of the SM, and may change. */
JANUS_WARP_DEVICE_ void write(unsigned ring, Word start_ns, Word duration_ns, Word cycles,
                              const Word (&text)[4]) {
    unsigned sm = sm_id() & 0x7FF, capacity = janus_warp_v1.capacity;
    unsigned place = (unsigned)fetch_add(&janus_warp_v1.counters[ring].written, 1) & (capacity - 1);
    unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    Word launch = launch_id();
    Word *words = janus_warp_v1.records[ring * capacity + place].words;
    store(words, ~start_ns, ~(duration_ns << 16 | sm << 5 | thread / 32));
    store(words + 2, ~(cycles << 16 | (launch >> 32 & 0xFFFF)), ~(launch << 32 | block));
    store(words + 4, ~text[0], ~text[1]);
    store(words + 6, ~text[2], ~text[3]);
}

} // namespace detail

/* Times what lies between start() and end(), as lane 0 of each warp passes them. It may be started
 * again and again, and ends by itself when it is restarted or goes out of scope. */
class Section {
  public:
    template <int NameSize>
    __host__ JANUS_WARP_DEVICE_ explicit Section(const char (&name)[NameSize]) {
        static_assert(NameSize - 1 <= 32, "a section's name may have at most 32 bytes");
        pack(name, 0);
    }

    template <int GroupSize, int NameSize>
    __host__ JANUS_WARP_DEVICE_ Section(const char (&group)[GroupSize],
                                        const char (&name)[NameSize]) {
        static_assert(GroupSize - 1 + NameSize - 1 <= 31,
                      "a group and a name may have at most 31 bytes together");
        pack(name, 0);
        pack(group, NameSize);
    }

    Section(const Section &) = delete;
    Section &operator=(const Section &) = delete;
    __host__ JANUS_WARP_DEVICE_ ~Section() { end(); }

    __host__ JANUS_WARP_DEVICE_ void start() {
#ifdef __CUDA_ARCH__
        end();
        if (janus_warp_v1.counters && detail::lane_id() == 0) {
            unsigned ring = detail::sm_id() % janus_warp_v1.rings;
            if (detail::admit(ring)) {
                state_ = timing_flag | ring;
                start_ns_ = detail::now_ns();
                start_cycles_ = detail::now_cycles();
            } else {
                state_ = skipping_flag | ring;
                detail::begin_skip(ring);
            }
        }
#endif
    }

    __host__ JANUS_WARP_DEVICE_ void end() {
#ifdef __CUDA_ARCH__
        if (state_) {
            if (state_ & timing_flag) {
                detail::settle(state_ & ring_bits);
                detail::Word cycles = detail::now_cycles() - start_cycles_;
                detail::write(state_ & ring_bits, start_ns_, detail::now_ns() - start_ns_, cycles,
                              text_);
            } else {
                detail::end_skip(state_ & ring_bits);
            }
            state_ = 0;
        }
#endif
    }

  private:
    static const unsigned ring_bits = 0xFFFF, timing_flag = 0x10000, skipping_flag = 0x20000;

    /* Folds to constants. The byte 0xFF, which UTF-8 never uses, could make a word look unwritten.
     */
    template <int Size> __host__ JANUS_WARP_DEVICE_ void pack(const char (&text)[Size], int first) {
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
        for (int at = 0; at < Size - 1; at++) {
            detail::Word byte = text[at] == '\xFF' ? '?' : (unsigned char)text[at];
            text_[(first + at) / 8] |= byte << (first + at) % 8 * 8;
        }
    }

    detail::Word text_[4] = {0, 0, 0, 0}, start_ns_ = 0, start_cycles_ = 0;
    unsigned state_ = 0; /* a flag, and the ring it began in: preemption may change the SM */
};

namespace detail {

struct Scope : Section {
    template <class... Text>
    __host__ JANUS_WARP_DEVICE_ explicit Scope(const Text &...text) : Section(text...) {
        start();
    }
};

} // namespace detail
} // namespace warp
} // namespace janus

#undef JANUS_WARP_DEVICE_
#define JANUS_WARP_JOIN_(left, right) left##right
#define JANUS_WARP_SCOPE_(number) JANUS_WARP_JOIN_(janus_section_, number)

/* JANUS_SECTION("name") or JANUS_SECTION("group", "name"): from here to the end of the scope. */
#define JANUS_SECTION(...) ::janus::warp::detail::Scope JANUS_WARP_SCOPE_(__LINE__)(__VA_ARGS__)

#else /* disabled, or not CUDA */

#ifdef __CUDACC__
#define JANUS_WARP_ANYWHERE_ __host__ __device__ __forceinline__
#else
#define JANUS_WARP_ANYWHERE_
#endif

namespace janus {
namespace warp {
inline namespace disabled { /* so that files built with and without sections can be linked */

class Section {
  public:
    JANUS_WARP_ANYWHERE_ explicit Section(const char *, const char * = nullptr) {}
    JANUS_WARP_ANYWHERE_ void start() {}
    JANUS_WARP_ANYWHERE_ void end() {}
};

} // namespace disabled
} // namespace warp
} // namespace janus

#undef JANUS_WARP_ANYWHERE_
#define JANUS_SECTION(...) ((void)0)

#endif

#ifndef __CUDACC_RTC__
#if defined(__linux__) && !defined(JANUS_WARP_DISABLE)

#include <dlfcn.h>
#include <stdlib.h>

namespace janus {
namespace warp {
namespace detail {

/* Every CUDA file that includes this header lists itself, so that one call attaches them all. */
struct File {
    void *(*control)();
    File *next;

    static File *&first() {
        static File *file;
        return file;
    }

    explicit File(void *(*find)()) : control(find), next(first()) { first() = this; }

    ~File() {
        File **link = &first();
        while (*link && *link != this)
            link = &(*link)->next;
        if (*link)
            *link = next;
    }
};

#ifdef __CUDACC__
static void *control_of_this_file() {
    void *address = nullptr;
    if (cudaGetSymbolAddress(&address, janus_warp_v1) == cudaSuccess)
        return address;
    cudaGetLastError(); /* the program did not make this error, and must not find it */
    return nullptr;
}

static File this_file(control_of_this_file);
#endif

} // namespace detail

/* Record the sections of this program's kernels on the current device. Returns whether they will
 * be; without a monitor it makes no CUDA call. `capacity` is how many sections each SM can hold,
 * and `budget` how many a second the device may record. 0 leaves either to janusmon. */
inline bool attach(unsigned capacity = 0, unsigned budget = 0) {
    const char *path = secure_getenv("JANUS_WARP_LIBRARY");
    void *library = path && *path ? dlopen(path, RTLD_NOW) : nullptr;
    if (!library)
        return false;
    auto wanted = (int (*)())dlsym(library, "janus_warp_wanted");
    auto bind = (int (*)(void *, unsigned, unsigned))dlsym(library, "janus_warp_attach_v1");
    bool attached = false;
    if (wanted && bind && wanted())
        for (detail::File *file = detail::File::first(); file; file = file->next)
            attached |= bind(file->control(), capacity, budget) != 0;
    return attached;
}

} // namespace warp
} // namespace janus

#else

namespace janus {
namespace warp {
inline namespace disabled {
inline bool attach(unsigned = 0, unsigned = 0) { return false; }
} // namespace disabled
} // namespace warp
} // namespace janus

#endif
#endif
#endif
#endif
