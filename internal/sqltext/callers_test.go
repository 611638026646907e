package sqltext

import (
	"strings"
	"testing"
)

func TestCommentsThatNameTheCode(t *testing.T) {
	for statement, want := range map[string]Tags{
		"UPDATE /* WikiPage::lockAndGetLatest  */ page SET a = 1":                 {{"caller", "WikiPage::lockAndGetLatest"}},
		`SELECT /* MediaWiki\Page\PageStore::getPage Jane Doe */ 1`:               {{"caller", `MediaWiki\Page\PageStore::getPage`}},
		`BEGIN /* MediaWiki\Storage\{closure} 10.0.0.7 */`:                        {{"caller", `MediaWiki\Storage\{closure}`}},
		"-- name: ReserveItem :exec\nUPDATE stock SET a = 1":                      {{"caller", "ReserveItem"}},
		"-- File: C:\\shop\\Cart.cs:31\r\n\r\nSELECT 1":                           {{"file", `C:\shop\Cart.cs:31`}},
		"-- Reserve the\n-- stock\n-- File: /src/Cart.cs:31\n\nSELECT 1":          {{"file", "/src/Cart.cs:31"}, {"caller", "Reserve the stock"}},
		"-- Reserve order 1234\n\nSELECT 1":                                       {{"caller", "Reserve order :id"}},
		"/* update for com.shop.Stock */update stock set a=1":                     {{"caller", "com.shop.Stock"}},
		"/* delete collection row com.shop.Cart.lines */ delete from line":        {{"caller", "com.shop.Cart.lines"}},
		"/* PESSIMISTIC_WRITE lock com.shop.Stock */ select 1":                    {{"caller", "com.shop.Stock"}},
		"/* Stock.reserve */ select 1":                                            {{"caller", "Stock.reserve"}},
		"SELECT 1 /*dbapi_threadsafety=1,route='/cart',traceparent='00-a-b-01'*/": {{"route", "/cart"}},
		"SELECT 1 /*controller:Admin::Carts,action:show*/":                        {{"controller", "Admin::Carts"}, {"action", "show"}},
		"-- a remark\nSELECT 1":                                                   nil,
		"/* select s from Stock s where s.id = 1 */ select 1":                     nil,
		"/* mysql-connector-java-8.0.33 (Revision: 7d6b) */SELECT 1":              nil,
		"-- password=hunter2\n\nSELECT 1":                                         nil,
	} {
		st := Parse(statement, false)
		if got := st.Tags.Lasting(); got.Comment() != want.Comment() {
			t.Errorf("%q: %q, want %q", statement, got, want)
		}
		if again := Parse(st.TaggedShape(), false).Tags; again.Comment() != want.Comment() {
			t.Errorf("%q: a sample keeps %q", statement, again)
		}
		if masked := Parse(Mask(statement), false).Tags; masked != nil {
			t.Errorf("%q: masking leaves %q", statement, masked)
		}
	}
}

func TestAPasswordBesideACallerIsHidden(t *testing.T) {
	if hidden := HidePasswords("SELECT /* Login::check password=hunter2 */ 1"); strings.Contains(hidden, "hunter2") {
		t.Error(hidden)
	}
}
