{{ source }}
/* FMI 2.0 for co-simulation. The standard's types are spelled out, so that no other header is needed. */

#include <stdlib.h>
#include <string.h>

#ifdef FMI2_FUNCTION_PREFIX
#define JOINED(a, b) a##b
#define PREFIXED(a, b) JOINED(a, b)
#define NAMED(function) PREFIXED(FMI2_FUNCTION_PREFIX, fmi2##function)
#else
#define NAMED(function) fmi2##function
#endif
#ifdef _WIN32
#define FMI(type, function) __declspec(dllexport) type NAMED(function)
#else
#define FMI(type, function) type NAMED(function)
#endif

enum { OK = 0, DISCARD = 2, FAILED = 3, CO_SIMULATION = 1, LAST_SUCCESSFUL_TIME = 2 };
/* The value references at which each kind of variable begins. */
enum { {% for kind, first in firsts.items() %}{{ kind }} = {{ first }}{{ ", " if not loop.last }}{% endfor %} };

typedef struct {
    void (*log)(void *, const char *, int, const char *, const char *, ...);
    void *(*allocate)(size_t, size_t);
    void (*release)(void *);
    void (*step_finished)(void *, int);
    void *environment;
} Callbacks;

typedef struct {
    double values[COUNT];
    int is_running, is_current;
} State;

typedef struct {
    State state;
    Callbacks callbacks;
    char name[128];
} Instance;

static const double defaults[] = {{ defaults | array }};

static int refuse(const Instance *instance, const char *reason)
{
    if (instance && instance->callbacks.log)
        instance->callbacks.log(instance->callbacks.environment, instance->name, FAILED, "logStatusError", reason);
    return FAILED;
}

static void begin(double *values)
{
{% if encodes %}
    /* The model keeps the first training snapshot only as its latent state, which `offset` restores. */
    static const double offset[] = {{ offset | array }};
    int is_set = 0;
    for (int i = START; i < OUTPUT; i++) is_set |= values[i] != defaults[i];
    {{ name }}_encode(values + START, values + INPUT, values + PARAMETER, values + LATENT);
    for (int i = 0; i < STATES && !is_set; i++) values[LATENT + i] += offset[i];
{% else %}
    for (int i = START; i < OUTPUT; i++) values[LATENT + i - START] = values[i];
{% endif %}
    {{ name }}_step(values + LATENT, 0, values + INPUT, values + PARAMETER); /* completes a constructed lift */
}

static void update(State *state)
{
    double *values = state->values;
    if (state->is_current) return;
    if (!state->is_running) begin(values);
    {{ name }}_decode(values + LATENT, values + INPUT, values + PARAMETER, values + OUTPUT);
    state->is_current = 1;
}

FMI(const char *, GetTypesPlatform)(void) { return "default"; }

FMI(const char *, GetVersion)(void) { return "2.0"; }

FMI(int, Reset)(void *component)
{
    State *state = component;
    memset(state, 0, sizeof *state);
    for (int i = 0; i < OUTPUT; i++) state->values[i] = defaults[i];
    return OK;
}

FMI(void *, Instantiate)(const char *name, int type, const char *guid, const char *resources,
                         const Callbacks *callbacks, int is_visible, int is_logging)
{
    Instance *instance = calloc(1, sizeof *instance);
    (void)resources, (void)is_visible, (void)is_logging;
    if (!instance) return 0;
    if (callbacks) instance->callbacks = *callbacks;
    if (name) strncpy(instance->name, name, sizeof instance->name - 1);
    if (type != CO_SIMULATION || !guid || strcmp(guid, {{ guid | text }})) {
        refuse(instance, "This FMU is for co-simulation, with the model description that it came with.");
        free(instance);
        return 0;
    }
    NAMED(Reset)(instance);
    return instance;
}

FMI(void, FreeInstance)(void *component) { free(component); }

FMI(int, SetupExperiment)(void *component, int has_tolerance, double tolerance, double start, int has_stop,
                          double stop)
{
    (void)has_tolerance, (void)tolerance, (void)has_stop, (void)stop;
    ((State *)component)->values[TIME] = start;
    return OK;
}

FMI(int, ExitInitializationMode)(void *component)
{
    update(component);
    ((State *)component)->is_running = 1;
    return OK;
}

FMI(int, GetReal)(void *component, const unsigned references[], size_t count, double values[])
{
    State *state = component;
    update(state);
    for (size_t i = 0; i < count; i++) {
        if (references[i] >= COUNT) return refuse(component, "There is no variable of that value reference.");
        values[i] = state->values[references[i]];
    }
    return OK;
}

FMI(int, SetReal)(void *component, const unsigned references[], size_t count, const double values[])
{
    State *state = component;
    state->is_current = 0;
    for (size_t i = 0; i < count; i++) {
        if (references[i] >= (unsigned)(state->is_running ? START : OUTPUT))
            return refuse(component, "Only inputs and parameters can be set, and the start until the run begins.");
        if (!isfinite(values[i])) return refuse(component, "Values must be finite.");
        state->values[references[i]] = values[i];
    }
    return OK;
}

FMI(int, DoStep)(void *component, double time, double step, int is_final)
{
    State *state = component;
    double *values = state->values;
    (void)is_final;
    switch ({{ name }}_step(values + LATENT, step * {{ time_scale | number }}, values + INPUT, values + PARAMETER)) {
    case 1: return refuse(component, "The state blows up. Stay nearer to the training data.");
    case 2: return refuse(component, "The step is negative or too long, or the state is not finite.");
    }
    values[TIME] = time + step;
    state->is_current = 0;
    return OK;
}

FMI(int, GetRealStatus)(void *component, int kind, double *value)
{
    if (kind != LAST_SUCCESSFUL_TIME) return DISCARD;
    *value = ((State *)component)->values[TIME];
    return OK;
}

FMI(int, SetFMUstate)(void *component, void *saved)
{
    memcpy(component, saved, sizeof(State));
    return OK;
}

FMI(int, SerializedFMUstateSize)(void *component, void *saved, size_t *size)
{
    (void)component, (void)saved;
    *size = sizeof(State);
    return OK;
}

FMI(int, SerializeFMUstate)(void *component, void *saved, char bytes[], size_t size)
{
    if (size < sizeof(State)) return refuse(component, "The buffer is too small for the state.");
    memcpy(bytes, saved, sizeof(State));
    return OK;
}

FMI(int, DeSerializeFMUstate)(void *component, const char bytes[], size_t size, void **saved)
{
    if (size < sizeof(State)) return refuse(component, "These bytes are too few for a state of this FMU.");
    if (!*saved && !(*saved = malloc(sizeof(State)))) return refuse(component, "Out of memory.");
    memcpy(*saved, bytes, sizeof(State));
    return OK;
}

FMI(int, GetFMUstate)(void *component, void **saved)
{
    return NAMED(DeSerializeFMUstate)(component, component, sizeof(State), saved);
}

FMI(int, FreeFMUstate)(void *component, void **saved)
{
    (void)component;
    free(*saved);
    *saved = 0;
    return OK;
}

/* The rest of the interface has nothing to act on here. */
{% macro idle(function, arguments, result) %}

FMI(int, {{ function }})(void *component{% for kind in arguments %}, {{ kind }}{{ " " if kind[-1] != "*" }}a{{ loop.index }}{% endfor %})
{
    (void)component{% for kind in arguments %}, (void)a{{ loop.index }}{% endfor %};
    return {{ result }};
}
{%- endmacro %}
{% set listed, unsupported = ["const unsigned *", "size_t"], 'refuse(component, "This FMU does not offer that.")' %}
{{ idle("SetDebugLogging", ["int", "size_t", "const char *const *"], "OK") }}
{{ idle("EnterInitializationMode", [], "OK") }}
{{ idle("Terminate", [], "OK") }}
{% for type, kind in (("Integer", "int"), ("Boolean", "int"), ("String", "const char *")) %}
{{ idle("Get" + type, listed + [kind + " *"], "a2 ? %s : OK" % unsupported) }}
{{ idle("Set" + type, listed + [kind + " const *"], "a2 ? %s : OK" % unsupported) }}
{{ idle("Get%sStatus" % type, ["int", kind + " *"], "DISCARD") }}
{% endfor %}
{{ idle("GetStatus", ["int", "int *"], "DISCARD") }}
{{ idle("GetDirectionalDerivative", listed + listed + ["const double *", "double *"], unsupported) }}
{{ idle("SetRealInputDerivatives", listed + ["const int *", "const double *"], unsupported) }}
{{ idle("GetRealOutputDerivatives", listed + ["const int *", "double *"], unsupported) }}
{{ idle("CancelStep", [], unsupported) }}
