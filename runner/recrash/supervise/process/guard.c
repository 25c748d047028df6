/* The guard allocator: a preloaded malloc that puts each block beside a page that cannot be
 * touched, and takes a freed block's pages away. capture/guard.py reads its records.
 *
 * RECRASH_GUARD is "MODE SIZE BUDGET SEED". MODE `after` ends each block at such a page, `before`
 * starts it at one, and `padded` makes mistakes harmless instead. A SIZE other than -1 has only
 * blocks of that size guarded, to the byte. BUDGET is the memory that it may add.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define ARENA (1ull << 36)
#define LARGEST (1ull << 28)
#define MOST_BLOCKS (1u << 20)
#define QUARANTINE (1u << 17) /* pages of each class that stay freed before any is used again */
#define FRAMES 14
#define CANARY 32 /* bytes that are checked on the side where no page can guard */
#define MARK 0xA5
#define BUCKETS 4096
#define GUARD_INSTALL 102 /* of madvise, from Linux 6.13 on */
#define GUARD_REMOVE 103
#define CALLER __builtin_return_address(0)
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

/* A function of the allocator that the program would use without this one: glibc's, or a
 * preloaded one such as jemalloc. A block must go back to the allocator that made it. */
#define NEXT(name) ({ static void *found; (__typeof__(&name))(found ?: next(&found, #name)); })

enum { AFTER, BEFORE, PADDED };
enum { NOTHING, READ, WRITE, SECOND_FREE, WRONG_FREE, OVERWRITTEN };

struct origin { uint64_t code, position, calls[FRAMES]; }; /* the first two are Python's */
struct block { uint64_t start, size, slot, class, is_freed, next; struct origin made, freed; };

/* `owners` has a block's index for each page of the arena. */
struct {
    uint64_t arena, page, owners, blocks, mode, only_size, problem, address;
} recrash_guard;
#define G recrash_guard

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block *blocks;
static uint32_t *owners, made[BUCKETS], live_of[BUCKETS];
static struct { uint32_t first, last, count; } freed[32]; /* by class: slots of 2^class pages */
static uint64_t used, sealed, count = 1, live, most_live, seed;
static int is_on, has_markers;
static void *interpreter, *unwinder, *loader; /* where each is loaded */
static void *(*python_thread)(void);
static long python[4]; /* offsets: a thread's frame, the frame in a C frame, its code, its position */
PER_THREAD int is_inside, paused;

static void *no_memory(void) { return NULL; }

static void *next(void **found, const char *name) {
    PER_THREAD int is_looking;
    if (is_looking) return no_memory; /* an older dlsym asks for a block, and can do without */
    is_looking = 1;
    *found = dlsym(RTLD_NEXT, name);
    is_looking = 0;
    return *found;
}

static void seal(uint64_t start, uint64_t size) {
    if (has_markers) {
        madvise((void *)start, size, GUARD_INSTALL);
    } else {
        madvise((void *)start, size, MADV_DONTNEED);
        mprotect((void *)start, size, PROT_NONE);
    }
}

static int unseal(uint64_t start, uint64_t size) {
    if (has_markers) return madvise((void *)start, size, GUARD_REMOVE);
    return mprotect((void *)start, size, PROT_READ | PROT_WRITE);
}

static uint64_t page_down(uint64_t address) { return address & -G.page; }
static uint64_t page_up(uint64_t address) { return page_down(address + G.page - 1); }
static uint64_t padding(void) { return G.mode == PADDED ? G.page / 4 : 0; }
static uint64_t first_page(struct block *b) { return page_down(b->start - padding()); }
static uint64_t end_page(struct block *b) { return page_up(b->start + b->size + padding()); }
static unsigned bucket(size_t size) { return size % BUCKETS ^ size / BUCKETS % BUCKETS; }
static int is_ours(void *pointer) { return G.arena && (uint64_t)pointer - G.arena < ARENA; }
static struct block *block_at(uint64_t at) { return &blocks[owners[(at - G.arena) / G.page]]; }

static unsigned class_of(uint64_t pages) {
    return pages < 2 ? 0 : 64 - __builtin_clzll(pages - 1);
}

static void *module_of(void *address) {
    PER_THREAD struct { void *address, *module; } known[61]; /* dladdr searches every symbol */
    unsigned at = (uintptr_t)address % 61;
    if (known[at].address != address) {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
        struct dl_find_object found;
        known[at].module = _dl_find_object(address, &found) ? NULL : found.dlfo_map_start;
#else
        Dl_info found;
        known[at].module = dladdr(address, &found) ? found.dli_fbase : NULL;
#endif
        known[at].address = address;
    }
    return known[at].module;
}

struct walk { uint64_t *calls; int count; void *from; };

static _Unwind_Reason_Code add_call(struct _Unwind_Context *context, void *state) {
    struct walk *walk = state;
    uint64_t address = _Unwind_GetIP(context);
    if (address && (walk->count || address == (uint64_t)walk->from))
        walk->calls[walk->count++] = address - 1;
    return walk->count < FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void record(struct origin *origin, void *caller) {
    struct walk walk = {origin->calls, 0, caller};
    void *module = module_of(caller);
    memset(origin, 0, sizeof *origin);
    if (module != unwinder && module != loader) /* either may hold a lock that the walk needs */
        _Unwind_Backtrace(add_call, &walk);
    char *thread = python_thread ? python_thread() : NULL;
    char *frame = thread ? *(char **)(thread + python[0]) : NULL;
    if (frame && python[1] >= 0) frame = *(char **)(frame + python[1]);
    if (frame) {
        origin->code = *(uint64_t *)(frame + python[2]);
        origin->position = *(uint64_t *)(frame + python[3]);
    }
}

/* Whether to guard a block. The first blocks of each size are guarded, and then a sample.
 * When room is short, rare sizes are preferred. */
static int is_wanted(size_t size, void *caller) {
    if (G.only_size != (uint64_t)-1) return size == G.only_size;
    unsigned at = bucket(size), is_pythons = module_of(caller) == interpreter;
    uint32_t earlier = made[at]++;
    if (live > most_live / 2 && live_of[at] > most_live / 128 && (at + seed) % 4) return 0;
    if (earlier < (is_pythons ? 2000 : 30000)) return 1;
    return ((earlier + seed) * 0x9E3779B97F4A7C15ull >> 40) % (is_pythons ? 256 : 16) == 0;
}

static struct block *take_slot(uint64_t pages) {
    unsigned class = class_of(pages);
    uint64_t size = ((1ull << class) + 1) * G.page; /* with the page that guards it */
    int is_full = count == MOST_BLOCKS || used + size + 2048 * G.page > ARENA;
    if (freed[class].count > (is_full ? 0 : 4 + (QUARANTINE >> class))) {
        struct block *oldest = &blocks[freed[class].first];
        freed[class].first = oldest->next;
        freed[class].count--;
        return oldest;
    }
    if (is_full) return NULL;
    if (used + size > sealed) {
        if (has_markers) seal(G.arena + sealed, size + 1024 * G.page);
        sealed += size + 1024 * G.page;
    }
    for (uint64_t at = used; at < used + size; at += G.page) owners[at / G.page] = count;
    blocks[count].slot = G.arena + used;
    used += size;
    return &blocks[count++];
}

static void for_canaries(struct block *b, int checks) {
    uint64_t end = b->start + b->size;
    for (uint64_t at = b->start - CANARY; G.mode != PADDED && at < end + CANARY; at++) {
        if (at == b->start) at = end;
        if (at < first_page(b) || at >= end_page(b)) continue;
        if (!checks) {
            *(unsigned char *)at = MARK;
        } else if (*(unsigned char *)at != MARK) {
            G.problem = OVERWRITTEN, G.address = at;
            abort();
        }
    }
}

static void *guarded(size_t size, size_t alignment, void *caller) {
    if (!is_on || is_inside || paused || !size || size > LARGEST || alignment > G.page) return NULL;
    int error = errno;
    struct block *b = NULL;
    is_inside = 1;
    if (is_wanted(size, caller)) {
        uint64_t pages = page_up(size + 2 * padding() + (G.mode == PADDED) * alignment) / G.page;
        pthread_mutex_lock(&lock);
        if (live < most_live && (b = take_slot(pages))) {
            uint64_t end = b->slot + (G.page << class_of(pages));
            b->start = G.mode == BEFORE ? b->slot : (end - padding() - size) & -alignment;
            b->size = size, b->is_freed = 0, b->class = class_of(pages);
            if (unseal(first_page(b), end_page(b) - first_page(b))) {
                b->is_freed = 1, b = NULL, most_live = live; /* the system has no more mappings */
            } else {
                for_canaries(b, 0);
                live++, live_of[bucket(size)]++;
            }
        }
        pthread_mutex_unlock(&lock);
        if (b) record(&b->made, caller);
    }
    is_inside = 0, errno = error;
    return b ? (void *)b->start : NULL;
}

static struct block *checked(void *pointer) {
    struct block *b = block_at((uint64_t)pointer);
    if (b->start != (uint64_t)pointer || b->is_freed) {
        G.problem = b->start == (uint64_t)pointer ? SECOND_FREE : WRONG_FREE;
        G.address = (uint64_t)pointer;
        abort();
    }
    return b;
}

static void release(void *pointer, void *caller) {
    if (!is_ours(pointer)) return NEXT(free)(pointer);
    if (G.mode == PADDED && block_at((uint64_t)pointer)->size <= 1 << 16) return;
    int error = errno, was_inside = is_inside;
    struct origin here = {0};
    is_inside = 1;
    if (!was_inside) record(&here, caller);
    pthread_mutex_lock(&lock);
    struct block *b = checked(pointer);
    for_canaries(b, 1);
    b->is_freed = 1, b->freed = here;
    seal(first_page(b), end_page(b) - first_page(b));
    unsigned class = b->class;
    blocks[freed[class].count++ ? freed[class].last : 0].next = b - blocks;
    freed[class].last = b - blocks;
    if (freed[class].count == 1) freed[class].first = b - blocks;
    live--, live_of[bucket(b->size)]--;
    pthread_mutex_unlock(&lock);
    is_inside = was_inside, errno = error;
}

/* Compilers rely on an alignment of 16. Only the size that is known to be overrun gets less. */
static size_t usual_alignment(size_t size) {
    return G.only_size == size && size % 16 ? size & -size : 16;
}

void *malloc(size_t size) {
    return guarded(size, usual_alignment(size), CALLER) ?: NEXT(malloc)(size);
}

void *calloc(size_t items, size_t each) {
    size_t size;
    void *block = NULL;
    if (!__builtin_mul_overflow(items, each, &size))
        block = guarded(size, usual_alignment(size), CALLER);
    return block ?: NEXT(calloc)(items, each);
}

void free(void *pointer) { release(pointer, CALLER); }

size_t malloc_usable_size(void *pointer) {
    if (is_ours(pointer)) return block_at((uint64_t)pointer)->size;
    return NEXT(malloc_usable_size)(pointer);
}

void *realloc(void *old, size_t size) {
    size_t had = is_ours(old) ? checked(old)->size : malloc_usable_size(old);
    void *new = guarded(size, usual_alignment(size), CALLER);
    if (!new && !is_ours(old)) return NEXT(realloc)(old, size);
    if (!new && size && !(new = NEXT(malloc)(size))) return NULL;
    if (new && old) memcpy(new, old, had < size ? had : size);
    release(old, CALLER);
    return new;
}

static void *aligned(size_t alignment, size_t size, void *caller) {
    void *block = alignment & (alignment - 1) ? NULL
                                              : guarded(size, alignment < 16 ? 16 : alignment, caller);
    return block ?: NEXT(memalign)(alignment, size);
}

void *memalign(size_t alignment, size_t size) { return aligned(alignment, size, CALLER); }
void *aligned_alloc(size_t alignment, size_t size) { return aligned(alignment, size, CALLER); }

int posix_memalign(void **result, size_t alignment, size_t size) {
    if (!alignment || alignment % sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
    void *block = aligned(alignment, size, CALLER);
    return block ? (*result = block, 0) : ENOMEM;
}

/* Records whether a fault was a write, which only a handler can learn. The fault then recurs,
 * and kills the process. */
static void on_fault(int number, siginfo_t *info, void *context) {
    signal(number, SIG_DFL);
    if (info->si_code <= 0) raise(number);
#ifdef __x86_64__
    if (info->si_code > 0 && is_ours(info->si_addr))
        G.problem = ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR] & 2 ? WRITE : READ;
#endif
}

/* The hook calls these. It pauses guarding during imports, when libraries make most blocks. */
void recrash_guard_pause(long pauses) { paused = pauses; }

void recrash_guard_python(long frame, long inner, long code, long position) {
    python[0] = frame, python[1] = inner, python[2] = code, python[3] = position;
    python_thread = frame ? dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState") : NULL;
}

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

static void *reserve(uint64_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (start != MAP_FAILED) return madvise(start, size, MADV_NOHUGEPAGE), start;
    fputs("recrash could not install the hook guard: there is no room for its addresses\n", stderr);
    _exit(125);
}

__attribute__((constructor)) static void start(void) {
    char mode[8] = "";
    long long size, budget, number;
    if (sscanf(getenv("RECRASH_GUARD") ?: "", "%7s %lld %lld %lld", mode, &size, &budget, &number) != 4)
        return;
    G.mode = !strcmp(mode, "before") ? BEFORE : !strcmp(mode, "padded") ? PADDED : AFTER;
    G.only_size = size, G.page = sysconf(_SC_PAGESIZE), seed = number;
    G.owners = (uint64_t)(owners = reserve(ARENA / G.page * sizeof *owners));
    G.blocks = (uint64_t)(blocks = reserve(MOST_BLOCKS * sizeof *blocks));
    char *arena = reserve(ARENA);
    has_markers = !getenv("RECRASH_NO_GUARD_MARKERS") && !madvise(arena, G.page, GUARD_INSTALL);
    if (!has_markers) mprotect(arena, ARENA, PROT_NONE);
    most_live = budget / (G.page + sizeof *blocks);
    if (!has_markers && most_live > 20000) most_live = 20000; /* each takes two of 65,530 mappings */
    used = sealed = G.page, G.arena = (uint64_t)arena;
    void *initialize = dlsym(RTLD_DEFAULT, "Py_Initialize");
    interpreter = initialize ? module_of(initialize) : arena;
    unwinder = module_of(_Unwind_Backtrace), loader = module_of(dlsym(RTLD_DEFAULT, "__tls_get_addr"));
    paused = initialize != NULL;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    pthread_atfork(take_lock, drop_lock, drop_lock);
    is_on = 1;
}

__attribute__((destructor)) static void check_what_is_left(void) {
    take_lock();
    for (uint64_t index = 1; index < count; index++)
        if (!blocks[index].is_freed) for_canaries(&blocks[index], 1);
    drop_lock();
}
