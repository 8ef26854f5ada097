#include "api/programs/common/guard.h"

#include "lib/net/destination.h"

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
	struct guard *guard = context;

	if (destination_is_allowed_here(guard->rules, &to->addr))
		return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
	guard->has_refused = true;
	return CURL_SOCKET_BAD;
}

void guard_install(struct guard *guard, CURL *curl)
{
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, guard);
	curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* which would connect to anything for us */
}
