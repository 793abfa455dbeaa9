{% set layout = model.layout %}
{{ signature }} C99, with no allocation and no state of its own; link with the maths library.
 *
 * Numbers are in the units of the training data, time included. z is the latent state, u the inputs and p
 * the parameters; u and p may be null where the model has none. A result must not overlap an argument.
 */
#ifndef {{ NAME }}_QUADLIFT_H
#define {{ NAME }}_QUADLIFT_H

#ifdef __cplusplus
extern "C" {
#endif

#define {{ NAME }}_LATENT {{ model.latent_dim }}
#define {{ NAME }}_INPUTS {{ layout.input_names | length }}
#define {{ NAME }}_PARAMETERS {{ layout.parameter_names | length }}
#define {{ NAME }}_OUTPUTS {{ outputs }}
#define {{ NAME }}_SNAPSHOT {{ layout.size }}
#define {{ NAME }}_HISTORY {{ history_times | length }}

/* Names in UTF-8. Each list ends with a null pointer. */
{% for kind in names %}
extern const char *const {{ name }}_{{ kind }}_names[];
{% endfor %}

/* The latent state at the start of the first training run. */
extern const double {{ name }}_start[{{ NAME }}_LATENT];
{% if "encode" in bodies %}

/* When the snapshots that the encoder takes lie, counted from the present. The last is 0. */
extern const double {{ name }}_history_times[{{ NAME }}_HISTORY];

/* z of the flat snapshots x at those times, oldest first, with the inputs u at each of them. */
void {{ name }}_encode(const double *x, const double *u, const double *p, double *z);
{% endif %}

/* Move z on by the time dt, with u held. Any dt is as accurate, as it is split up where need be.
 * Returns 0; or, with z unchanged, 1 if the state blows up and 2 if an argument is out of range. */
int {{ name }}_step(double *z, double dt, const double *u, const double *p);

/* The outputs y: a flat snapshot, or its values at the chosen probes. */
void {{ name }}_decode(const double *z, const double *u, const double *p, double *y);

/* dz/dt, for a solver of your own. */
void {{ name }}_rate(const double *z, const double *u, const double *p, double *rate);

#ifdef __cplusplus
}
#endif

#endif
