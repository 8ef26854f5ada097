#include "api/model/objects/member.h"

/* In parts of a node's memory: a warm one is taken until it is this much fuller. */
#define WARM_BONUS 0.25
#define ASKER_BONUS 0.02

struct member *members_find(const struct members *members, const char *id)
{
	for_each_member(each, members)
		if (text_equal(each->id, id))
			return each;
	return NULL;
}

bool member_has_room(const struct member *member, uint64_t memory_mib)
{
	return member_is_present(member) && member->is_accepting && !member->draining &&
	       member->memory_used_mib + memory_mib <= member->memory_limit_mib;
}

static bool is_candidate(const struct member *member, const struct wish *wish)
{
	return member_has_room(member, wish->memory_mib) && !strstr(wish->refusers, member->id);
}

static bool is_warm(const struct member *member, const struct wish *wish)
{
	return *wish->image_id && strstr(member->warm_images, wish->image_id);
}

static double score(const struct member *member, const struct wish *wish)
{
	return 1 - (double)member->memory_used_mib / (double)member->memory_limit_mib +
	       is_warm(member, wish) * WARM_BONUS +
	       text_equal(member->id, wish->asker) * ASKER_BONUS;
}

static struct member *draw(const struct members *members, const struct wish *wish, bool only_warm,
			   const struct member *but, uint32_t chance)
{
	autofree struct member **found = xcalloc(members->count + 1, sizeof(struct member *));
	size_t count = 0;

	for_each_member(each, members)
		if (each != but && is_candidate(each, wish) && (!only_warm || is_warm(each, wish)))
			found[count++] = each;
	return count ? found[chance % count] : NULL;
}

/* Nodes that all took the emptiest one would overrun it before its next report. */
struct member *members_choose(const struct members *members, const struct wish *wish,
			      uint64_t chance)
{
	struct member *first = members_find(members, wish->favourite);

	if (first && is_candidate(first, wish))
		return first;
	first = draw(members, wish, true, NULL, chance) ?: draw(members, wish, false, NULL, chance);

	struct member *second = draw(members, wish, false, first, chance >> 32);

	return first && second && score(second, wish) > score(first, wish) ? second : first;
}

struct member *members_choose_by_text(const struct members *members, const char *text)
{
	uint8_t best_hash[SECRET_HASH_SIZE] = { 0 }, hash[SECRET_HASH_SIZE];
	struct member *best = NULL;

	for_each_member(each, members) {
		autofree char *both = xasprintf("%s %s", each->id, text);

		secret_hash(both, hash);
		if (member_is_present(each) && memcmp(hash, best_hash, sizeof(hash)) > 0) {
			memcpy(best_hash, hash, sizeof(hash));
			best = each;
		}
	}
	return best;
}
