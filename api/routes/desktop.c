/* A desktop's screen, mouse and keyboard. */
#include "api/desktop/program.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define COORDINATE_MAX 32767
#define CLICKS_MAX 100
#define TEXT_MAX (4 * KIB)
#define KEYS_MAX 64

static void finish_picture(struct desktop_call *desktop)
{
	if (exchange_has_begun(desktop->call.exchange))
		exchange_finish(desktop->call.exchange);
	else
		answer_error(desktop->call.exchange, 502, "the sandbox gave an empty screenshot");
}

void route_take_screenshot(struct request *request)
{
	struct desktop_call *desktop = xcalloc(1, sizeof(*desktop));

	*desktop = (struct desktop_call){ .on_done = finish_picture, .output_type = "image/png" };
	desktop_call_start(desktop, request, (const char *[]){ "screenshot", NULL }, NULL);
}

static void answer_nothing(struct desktop_call *desktop)
{
	exchange_answer(desktop->call.exchange, 204, NULL, NULL, 0);
}

static void act(struct request *request, const char *const arguments[], const char *input)
{
	struct desktop_call *desktop = xcalloc(1, sizeof(*desktop));

	desktop->on_done = answer_nothing;
	desktop_call_start(desktop, request, arguments, input);
}

static char *read_coordinate(struct fields *f, const char *name)
{
	fields_require(f, name);
	return xasprintf("%u", (unsigned)fields_number(f, name, 0, COORDINATE_MAX, 0));
}

void route_use_mouse(struct request *request)
{
	static const char *const actions[] = { "click", "move", "down", "up", NULL };
	/* In the order of X's numbers for them. */
	static const char *const buttons[] = { "left",	      "middle",	    "right",
					       "scrollUp",    "scrollDown", "scrollLeft",
					       "scrollRight", NULL };
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *action = actions[fields_choice(&f, "action", actions)];
	autofree char *x = read_coordinate(&f, "x");
	autofree char *y = read_coordinate(&f, "y");
	autofree char *button = xasprintf("%u", 1 + fields_choice(&f, "button", buttons));
	autofree char *count =
		xasprintf("%u", (unsigned)fields_number(&f, "count", 1, CLICKS_MAX, 1));

	if (request_fields_ok(request, &f))
		act(request, (const char *[]){ action, x, y, button, count, NULL }, NULL);
}

/* On standard input, one to a line: arguments would show in the list of commands. */
static void read_keys(struct fields *f, json_t *keys, struct buffer *lines)
{
	json_t *key;
	size_t i;

	json_array_foreach(keys, i, key) {
		if (text_is_name(json_string_value(key) ?: "", 64, "+_"))
			buffer_printf(lines, "%s\n", json_string_value(key));
		else
			fields_fail(f, "keys", "must be X's names for keys, like Return or ctrl+c");
	}
}

void route_use_keyboard(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	const char *text = fields_string(&f, "text", TEXT_MAX);
	json_t *keys = fields_array(&f, "keys", KEYS_MAX);
	autobuffer struct buffer lines = { 0 };

	read_keys(&f, keys, &lines);
	if (!text == !keys)
		fields_fail(&f, "text", "or else \"keys\" must be given, and not both");
	if (request_fields_ok(request, &f))
		act(request, (const char *[]){ text ? "type" : "keys", NULL },
		    text ?: buffer_text(&lines));
}
