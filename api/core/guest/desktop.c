/* A desktop's screen, mouse and keyboard. */
#include <inttypes.h>

#include "api/core/guest/desktop_call.h"

static void finish_picture(struct call *call, const struct sandbox_row *sandbox)
{
	if (call->stream_type)
		call_end(call);
	else
		call_refuse(call, FAULT_SANDBOX_FAILED, "the sandbox gave an empty screenshot");
}

void op_take_screenshot(struct call *call)
{
	desktop_call_start(call, (struct desktop_call){ .on_done = finish_picture, "image/png" },
			   (const char *[]){ "screenshot", NULL }, NULL);
}

static void answer_nothing(struct call *call, const struct sandbox_row *sandbox)
{
	call_give(call, NULL);
}

void op_use_mouse(struct call *call)
{
	/* In the order of X's numbers for them. */
	static const char *const buttons[] = { "left",	     "middle",	   "right",	 "scrollUp",
					       "scrollDown", "scrollLeft", "scrollRight" };
	autofree char *x = xasprintf("%lld", number_field(call->input, "x"));
	autofree char *y = xasprintf("%lld", number_field(call->input, "y"));
	autofree char *count = xasprintf("%" PRIu64, number_or(call->input, "count", 1));
	char button[] = "1";

	for (size_t i = 0; i < ARRAY_SIZE(buttons); i++)
		if (text_equal(buttons[i], text_field(call->input, "button")))
			*button = '1' + i;
	desktop_call_start(call, (struct desktop_call){ .on_done = answer_nothing },
			   (const char *[]){ given_text(call->input, "action") ?: "click", x, y,
					     button, count, NULL },
			   NULL);
}

/* On standard input, since arguments would show in the list of commands. */
void op_use_keyboard(struct call *call)
{
	const char *text = given_text(call->input, "text");
	autobuffer struct buffer lines = { 0 };

	for_each_text(key, given(call->input, "keys"))
		buffer_printf(&lines, "%s\n", key);
	if (!text == !given(call->input, "keys"))
		call_refuse_field(call, "text", "or else \"keys\" must be given, and not both");
	else
		desktop_call_start(call, (struct desktop_call){ .on_done = answer_nothing },
				   (const char *[]){ text ? "type" : "keys", NULL },
				   text ?: buffer_text(&lines));
}
