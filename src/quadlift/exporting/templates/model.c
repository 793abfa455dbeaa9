{% include "model.h" %}
{% set m, p = model.layout.input_names | length, model.layout.parameter_names | length %}

#include <math.h>

{% for kind, texts in names.items() %}
const char *const {{ name }}_{{ kind }}_names[] = {
{% for text in texts %}
    {{ text | text }},
{% endfor %}
    0
};
{% endfor %}
const double {{ name }}_start[] = {{ model.summary.paths[0].latent[0] | array }};
{% if "encode" in bodies %}
const double {{ name }}_history_times[] = {{ history_times | array }};
{% endif %}

{% for (kind, values), table in tables.names.items() %}
static const {{ kind }} {{ table }}[] = {{ values }};
{% endfor %}
{% if "add_dense" in tables.routines %}

static void add_dense(double *out, long rows, long columns, const double *matrix, const double *in)
{
    for (long i = 0; i < rows; i++) {
        double total = 0;
        for (long j = 0; j < columns; j++) total += matrix[i * columns + j] * in[j];
        out[i] += total;
    }
}
{% endif %}
{% if "add_sparse" in tables.routines %}

static void add_sparse(double *out, long count, const unsigned long *rows, const unsigned long *columns,
                       const double *values, const double *in)
{
    for (long i = 0; i < count; i++) out[rows[i]] += values[i] * in[columns[i]];
}
{% endif %}
{% for function in ("encode", "decode", "rate") if function in bodies %}

void {{ name }}_{{ function }}(const double *{{ "x" if function == "encode" else "z" }}, const double *u, const double *p, double *out)
{
{{ bodies[function] }}
}
{% endfor %}
{% if "lift" in bodies %}

/* The state on the lift's manifold that has the base states of z. */
static void lift(const double *z, const double *u, const double *p, double *out)
{
{{ bodies.lift }}
}
{% endif %}

/* dz/dt = W products(v) in the model's own unit of time, with v = (1, z, standardised u and p). */
enum { STATES = {{ model.latent_dim }}, WIDTH = {{ 1 + model.latent_dim + m + p }}, PRODUCTS = {{ terms.pairs | length }}, FEWEST_ORDERS = 7, ORDER = 16 };
static const unsigned short factors[] = {{ terms.pairs | array }};
static const unsigned long row_ends[] = {{ terms.row_ends | array }};
static const unsigned long columns[] = {{ terms.columns | array }};
static const double weights[] = {{ terms.weights | array }};
static const double tolerance = 1e-13;

/* Fill in the Taylor series of z, by (k + 1) z[k + 1] = W (term k of each product), as far as *span needs.
 * Returns its order, or 0 on overflow, and shortens *span to what the series can reach. */
static int expand(double series[][ORDER + 1], double *span)
{
    double products[PRODUCTS + 1], tail = 0, earlier_tail = 0, power = 1;
    for (int k = 0; k < ORDER; k++) {
        for (int i = 0; i < PRODUCTS; i++) {
            const int first = factors[2 * i], last = first == 0 || first > STATES ? 0 : k;
            const double *a = series[first], *b = series[factors[2 * i + 1]];
            double total = 0;
            for (int j = 0; j <= last; j++) total += a[j] * b[k - j];
            products[i] = total;
        }
        earlier_tail = tail;
        tail = 0;
        for (int i = 0; i < STATES; i++) {
            double total = 0, size = fabs(series[1 + i][0]);
            for (unsigned long j = row_ends[i]; j < row_ends[i + 1]; j++) total += weights[j] * products[columns[j]];
            if (!isfinite(total)) return 0;
            series[1 + i][k + 1] = total /= k + 1;
            total = fabs(total) / (size > 1 ? size : 1);
            if (total > tail) tail = total;
        }
        if (k + 1 >= FEWEST_ORDERS && (earlier_tail + tail * *span) * power <= tolerance) return k + 1;
        power *= *span;
    }
    if (tail > 0) *span = fmin(*span, pow(tolerance / tail, 1.0 / ORDER));
    if (earlier_tail > 0) *span = fmin(*span, pow(tolerance / earlier_tail, 1.0 / (ORDER - 1)));
    return ORDER;
}

int {{ name }}_step(double *z, double dt, const double *u, const double *p)
{
    const double end = dt / {{ model.dynamics.time_unit | number }};
    double series[WIDTH][ORDER + 1] = {% raw %}{{1}}{% endraw %}, state[STATES], now = 0, size = 1;
    (void)u;
    (void)p;
{% for i in range(m + p) %}
    series[{{ 1 + model.latent_dim + i }}][0] = ({{ "u[%d]" % i if i < m else "p[%d]" % (i - m) }} - ({{ model.dynamics.drive_mean[i] | number }})) / {{ model.dynamics.drive_scale[i] | number }};
{% endfor %}
{% if "lift" in bodies %}
    lift(z, u, p, state);
{% else %}
    for (int i = 0; i < STATES; i++) state[i] = z[i];
{% endif %}
    for (int i = 0; i < STATES; i++) {
        series[1 + i][0] = state[i];
        if (fabs(state[i]) > size) size = fabs(state[i]);
    }
    for (int i = 0; i < WIDTH; i++)
        if (!isfinite(series[i][0])) return 2;
    if (!(end >= 0 && end <= {{ longest | number }})) return 2;

    while (now < end) {
        double span = end - now;
        const int order = expand(series, &span), is_last = span >= end - now;
        const double later = is_last ? end : now + span;
        /* Growth that shortens the steps would take too long to reach the higher limit. */
        const double limit = size * (!is_last && span < 1e-4 ? 1e4 : 1e6);
        if (!order || later == now) return 1;
        for (int i = 0; i < STATES; i++) {
            double total = 0;
            for (int k = order; k >= 0; k--) total = total * (later - now) + series[1 + i][k];
            if (!(fabs(total) < limit)) return 1;
            series[1 + i][0] = state[i] = total;
        }
{% if "lift" in bodies %}
        double lifted[STATES];
        lift(state, u, p, lifted);
        for (int i = 0; i < STATES; i++) series[1 + i][0] = lifted[i];
{% endif %}
        now = later;
    }
    for (int i = 0; i < STATES; i++) z[i] = series[1 + i][0];
    return 0;
}
